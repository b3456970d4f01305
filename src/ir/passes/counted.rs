//! Lowers counted loops to plain ones, in the form that the vendors' compilers know from C's `for`.

use crate::ir::*;

pub fn lower(kernel: &mut Kernel) {
    Builder::rewrite(kernel, |builder, statement| match statement {
        Statement::Recorded(Recorded::For(counted)) => lower_loop(builder, counted),
        other => builder.emit(other),
    });
}

fn lower_loop(builder: &mut Builder<'_>, Counted { index, start, end, inclusive, body }: Counted) {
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
        builder.emit(Statement::Let(index, Op::Read(counter)));
        let is_inside = match goes_on {
            Some(goes_on) => builder.read(goes_on),
            None => builder.compare(Compare::Lt, index, end),
        };
        builder.unless(is_inside, |builder| builder.emit(Statement::Break));
        let may_skip_its_end =
            leaves(&body) || contains(&body, &|it| matches!(it, Statement::Continue));
        let parts = if may_skip_its_end { [advance, body] } else { [body, advance] };
        parts.into_iter().flatten().for_each(|statement| builder.emit(statement));
    });
    builder.emit(Statement::Loop(whole));
}
