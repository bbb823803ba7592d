//! Which code answers which method.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use tokio_stream::StreamExt;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tower::service_fn;

use crate::codec::{Codec, MAX_MESSAGE_BYTES, Outgoing, decode};
use crate::{Fault, Reply, Request};

type Answer = Pin<Box<dyn Future<Output = Reply<Outgoing>> + Send>>;
type Handler = Arc<dyn Fn(Bytes) -> Answer + Send + Sync>;

/// A handler's future is dropped if its caller gives up or disappears.
#[derive(Default)]
pub struct Routes {
    unary: HashMap<&'static str, Handler>,
    streams: HashMap<&'static str, Handler>,
}

impl Routes {
    pub fn add<S, R, F, E>(&mut self, service: &Arc<S>, handler: fn(Arc<S>, R) -> F) -> &mut Self
    where
        S: Send + Sync + 'static,
        R: Request,
        F: Future<Output = Result<R::Response, E>> + Send + 'static,
        Fault: From<E>,
    {
        let service = service.clone();
        let handle = move |encoded: Bytes| -> Answer {
            match decode(encoded).map(|request| handler(service.clone(), request)) {
                Ok(reply) => Box::pin(async { Ok(Box::new(reply.await?) as Outgoing) }),
                Err(cause) => Box::pin(std::future::ready(Err(cause.into()))),
            }
        };
        self.unary.insert(R::PATH, Arc::new(handle));
        self
    }

    /// Answers the requests of a stream one after another, as if each had come alone. The first
    /// failure ends the stream.
    pub fn add_stream_of<R: Request>(&mut self, path: &'static str) -> &mut Self {
        self.streams.extend(self.unary.get(R::PATH).map(|handler| (path, handler.clone())));
        self
    }

    pub(crate) async fn serve(&self, request: http::Request<Body>) -> http::Response<Body> {
        let mut grpc = Grpc::new(Codec).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let path = request.uri().path();
        if let Some(handler) = self.unary.get(path) {
            let reply = |request: tonic::Request<Bytes>| {
                let reply = answer(handler.clone(), Ok(request.into_inner()));
                async { reply.await.map(tonic::Response::new) }
            };
            return grpc.unary(service_fn(reply), request).await;
        }
        let Some(handler) = self.streams.get(path) else {
            return Status::unimplemented(format!("there is no method {path}")).into_http();
        };
        let replies = |requests: tonic::Request<Streaming<Bytes>>| {
            let handler = handler.clone();
            let replies = requests.into_inner().then(move |it| answer(handler.clone(), it));
            std::future::ready(Ok::<_, Status>(tonic::Response::new(replies)))
        };
        grpc.streaming(service_fn(replies), request).await
    }
}

async fn answer(handler: Handler, request: Result<Bytes, Status>) -> Result<Outgoing, Status> {
    handler(request?).await.map_err(Fault::into_status)
}
