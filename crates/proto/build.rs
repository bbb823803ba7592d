//! Turns `schema/` into Rust types. protox stands in for `protoc`, which users do not have.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    let files = std::fs::read_dir("schema")?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["schema"])?;
    // Shared `Bytes` spare a copy of every weight; sorted maps make the output repeatable.
    prost_build::Config::new().bytes(["."]).btree_map(["."]).compile_fds(descriptors)?;
    Ok(())
}
