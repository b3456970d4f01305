use crate::common::Suite;

pub fn register(_: &mut Suite) {}
