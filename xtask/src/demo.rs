//! `demo`: compiles the C example against the library and runs it. It needs no Python.

use crate::Result;
use crate::install::install_locally;
use crate::project::{Run, c_compiler, command, target};

pub fn demo() -> Result {
    let prefix = install_locally()?;
    let program = target("digits");
    c_compiler()
        .args(["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "examples/digits/classify.c"])
        .arg(format!("-I{}/include", prefix.display()))
        .arg(format!("-L{}/lib", prefix.display()))
        .args(["-ltensorflow", "-Wl,-rpath,$ORIGIN/prefix/lib", "-o"])
        .arg(&program)
        .run()?;
    command(program).args(["examples/digits/model", "examples/digits/held_out.txt"]).run()
}
