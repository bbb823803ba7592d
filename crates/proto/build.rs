//! Turns `schema/` into Rust types. protox stands in for `protoc`, which users do not have.

use prost_types::{DescriptorProto, FileDescriptorSet};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    let files = std::fs::read_dir("schema")?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["schema"])?;
    let out = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("fields.rs"), name_tables(&descriptors))?;
    // Shared `Bytes` spare a copy of every weight; sorted maps make the output repeatable.
    let mut config = prost_build::Config::new();
    config.bytes(["."]).btree_map(["."]);
    // Inline, these would make every node's map of attributes take kilobytes.
    config.boxed(".tensorflow.AttrValue.value.tensor").boxed(".tensorflow.AttrValue.value.list");
    config.compile_fds(descriptors)?;
    Ok(())
}

/// The names that text messages use, as the constants that `src/text/mod.rs` includes.
fn name_tables(schema: &FileDescriptorSet) -> String {
    let (mut fields, mut constants) = (Vec::new(), Vec::new());
    for file in &schema.file {
        file.message_type.iter().for_each(|message| list_fields("", message, &mut fields));
        let values = file.enum_type.iter().flat_map(|names| &names.value);
        constants.extend(values.map(|value| (value.name(), value.number())));
    }
    fields.sort();
    format!(
        "const FIELDS: &[Field] = &{fields:?};\nconst CONSTANTS: &[(&str, i32)] = &{constants:?};"
    )
}

fn list_fields(
    scope: &str,
    message: &DescriptorProto,
    fields: &mut Vec<((String, String), i32, String)>,
) {
    let name = format!("{scope}{}", message.name());
    for field in &message.field {
        let kind = match field.type_name().strip_prefix(".tensorflow.") {
            Some(message) => message.into(),
            None => format!("{:?}", field.r#type()).to_lowercase(),
        };
        fields.push(((name.clone(), field.name().into()), field.number(), kind));
    }
    message.nested_type.iter().for_each(|inner| list_fields(&format!("{name}."), inner, fields));
}
