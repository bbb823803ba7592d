//! Links the library so that programs built against TensorFlow's load it unchanged.

use std::env;
use std::path::Path;
use std::process::Command;

const VERSION_SCRIPT: &str = "src/symbol_versions.map";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={VERSION_SCRIPT}");
    // For the tests, which look for a C compiler.
    println!("cargo::rustc-env=TARGET={}", env::var("TARGET")?);
    let pass = |argument: &str| println!("cargo::rustc-cdylib-link-arg={argument}");
    if env::var("CARGO_CFG_TARGET_VENDOR")? == "apple" {
        pass("-Wl,-install_name,@rpath/libtensorflow.2.dylib");
        return Ok(());
    }
    if env::var_os("CARGO_CFG_UNIX").is_none() {
        return Ok(());
    }
    pass("-Wl,-soname,libtensorflow.so.2");
    // Our threads and thread-local destructors may outlive a `dlclose`.
    pass("-Wl,-z,nodelete");
    let script = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join(VERSION_SCRIPT);
    pass(&format!("-Wl,--version-script={}", script.display()));

    // Only lld takes our version script beside rustc's own. rustc ships it, and picks it on x86-64.
    if env::var("TARGET")? != "x86_64-unknown-linux-gnu" {
        let sysroot = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?;
        let sysroot = String::from_utf8(sysroot.stdout)?;
        pass(&format!("-B{}/lib/rustlib/{}/bin/gcc-ld", sysroot.trim(), env::var("HOST")?));
        pass("-fuse-ld=lld");
    }
    Ok(())
}
