//! Warp-group multiplies, bulk tensor copies and phase barriers, as PTX for sm_90a.

use super::Printer;
use crate::ir::BulkOp;

pub(super) fn print(printer: &mut Printer<'_>, _op: &BulkOp) {
    printer.line("#error bulk operations are not printed");
}
