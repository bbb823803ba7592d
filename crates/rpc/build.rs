//! Turns `schema/` into Rust types, and ties each request to its path and its response.

use std::fmt::Write;

use prost_build::{Config, Service, ServiceGenerator};

struct Methods;

impl ServiceGenerator for Methods {
    fn generate(&mut self, service: Service, code: &mut String) {
        let package =
            if service.name == "EagerService" { "tensorflow.eager" } else { "tensorflow" };
        for method in service.methods {
            let path = format!("/{package}.{}/{}", service.name, method.proto_name);
            _ = writeln!(
                code,
                "impl crate::Request for {} {{ type Response = {}; const PATH: &str = {path:?}; }}",
                method.input_type, method.output_type
            );
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folders = ["schema", "../proto/schema"];
    folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={folder}"));
    let files = ["coordination.proto", "eager.proto", "master.proto", "worker.proto"];
    let mut config = Config::new();
    config.bytes(["."]).btree_map(["."]).extern_path(".tensorflow", "::weir_proto");
    config.boxed(".rpc.Input.item.tensor");
    config.service_generator(Box::new(Methods)).compile_fds(protox::compile(files, folders)?)?;
    Ok(())
}
