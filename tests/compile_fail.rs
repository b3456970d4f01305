//! Mistakes in kernels are compile errors at the user's line.
//!
//! After a change of compiler or of wording, run this with `TRYBUILD=overwrite` and read the diff.

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
