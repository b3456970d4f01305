//! The `compat` command.

fn main() {}
