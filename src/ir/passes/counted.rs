//! Lowers counted loops to plain ones.

use crate::ir::*;

/// With `advances_last`, the counter changes after the body, and so needs no copy on a CPU. The tilings
/// of GPUs were measured with it changing first.
pub fn lower(kernel: &mut Kernel, advances_last: bool) {
    Builder::rewrite(kernel, |builder, statement| match statement {
        Statement::Recorded(Recorded::For(counted)) => lower_loop(builder, counted, advances_last),
        other => builder.emit(other),
    });
}

fn lower_loop(
    builder: &mut Builder<'_>,
    Counted { index, start, end, inclusive, mut body }: Counted,
    advances_last: bool,
) {
    let counter = builder.variable_holding(start);
    // No index need be past an inclusive end, so a flag says whether there is another turn.
    let goes_on = inclusive.then(|| {
        let has_any = builder.compare(Compare::Le, start, end);
        builder.variable_holding(has_any)
    });
    let advance = builder.nested(|builder| {
        if let Some(goes_on) = goes_on {
            let has_more = builder.compare(Compare::Ne, index, end);
            builder.assign(goes_on, has_more);
        }
        let next = builder.binary_with(Binary::Add, index, 1);
        builder.assign(counter, next);
    });
    let whole = builder.nested(|builder| {
        // With the carried variables read before the test, f16 GEMM under Vulkan is an eighth faster.
        let reads = body.iter().take_while(|it| matches!(it, Statement::Let(_, Op::Read(_))));
        body.drain(..reads.count()).for_each(|read| builder.emit(read));
        builder.emit(Statement::Let(index, Op::Read(counter)));
        let is_done = match goes_on.map(|goes_on| builder.read(goes_on)) {
            Some(goes_on) => builder.unary(Unary::Not, goes_on),
            None => builder.compare(Compare::Le, end, index),
        };
        builder.when(is_done, |builder| builder.emit(Statement::Break));
        let may_skip_its_end =
            leaves(&body) || contains(&body, &|it| matches!(it, Statement::Continue));
        let parts =
            if advances_last && !may_skip_its_end { [body, advance] } else { [advance, body] };
        parts.into_iter().flatten().for_each(|statement| builder.emit(statement));
    });
    builder.emit(Statement::Loop(whole));
}
