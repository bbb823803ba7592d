//! What a call sees of the calls before it.

use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::task::Poll;

use tokio::net::TcpSocket;
use weir_core::Code;
use weir_rpc::wire::GetStatusRequest;
use weir_rpc::{Listener, Peer, Reactor, Routes};

#[test]
fn a_call_that_is_dropped_leaves_no_refusal_for_the_next() {
    let reactor = Reactor::start().unwrap();
    for polls in 1..8 {
        // It keeps the port from others, and refuses connections.
        let holder = TcpSocket::new_v4().unwrap();
        holder.set_reuseaddr(true).unwrap();
        holder.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = holder.local_addr().unwrap();
        let peer = Peer::new(&reactor, &address.to_string()).unwrap();

        let hasty = peer.clone();
        let give_up = async move {
            let (mut call, mut left) = (Box::pin(hasty.call(GetStatusRequest {})), polls);
            poll_fn(|context| {
                left -= 1;
                context.waker().wake_by_ref();
                let has_ended = call.as_mut().poll(context).is_ready();
                if has_ended || left == 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
            })
            .await
        };
        reactor.finish(give_up).unwrap();

        let listener = Listener::bind(&reactor, "127.0.0.1", address.port()).unwrap();
        let _serving = listener.serve(&reactor, Routes::default()).unwrap();
        let answer = reactor.finish(async move { Ok(peer.call(GetStatusRequest {}).await?) });
        assert_eq!(answer.unwrap_err().code(), Code::Unimplemented, "after {polls} polls");
    }
}
