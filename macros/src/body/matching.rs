//! `match`, `matches!` and `if let` on numbers, which may be run-time ones. Any other stays Rust's own.
//!
//! The patterns become comparisons, which count the arms that fail before one fits.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Arm, Block, Expr, ExprIf, ExprMatch, Lit, Pat, RangeLimits, Token, parse_quote,
    parse_quote_spanned,
};

use super::known::{diverges, is_inferred, is_never_run_time, tail};
use super::scope::{Carry, Catch, Construct};
use super::{Rewriter, Use, hidden, rewrite_path};

/// The fields that lead to one number of a tuple.
type Path = Vec<usize>;

/// One way for an arm to fit.
#[derive(Clone)]
struct Row {
    /// Each number that is tested, and its literals, ranges and constants.
    tests: Vec<(Path, Pat)>,
    /// The pattern with `_` in their place.
    bindings: Pat,
    has_bindings: bool,
}

fn is_constant(name: &syn::Ident) -> bool {
    let name = name.to_string();
    name.len() > 1 && !name.contains(char::is_lowercase)
}

/// Whether a pattern may only test a number.
fn tests_a_number(pattern: &Pat) -> bool {
    match pattern {
        Pat::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Byte(_) | Lit::Bool(_))
        }
        Pat::Range(range) => !range
            .start
            .iter()
            .chain(&range.end)
            .any(|end| matches!(&**end, Expr::Lit(it) if matches!(it.lit, Lit::Char(_)))),
        Pat::Path(path) => path.path.segments.last().is_some_and(|last| is_constant(&last.ident)),
        Pat::Ident(name) => is_constant(&name.ident) && name.subpat.is_none(),
        Pat::Paren(inner) => tests_a_number(&inner.pat),
        Pat::Or(any) => any.cases.iter().all(tests_a_number),
        _ => false,
    }
}

impl Row {
    /// `None` if the pattern is not made of numbers, names and tuples alone.
    fn of(pattern: &Pat) -> Option<Self> {
        let mut row = Self { tests: Vec::new(), bindings: parse_quote!(_), has_bindings: false };
        let mut bindings = pattern.clone();
        row.take_tests(&mut bindings, Path::new())?;
        Some(Self { bindings, ..row })
    }

    fn take_tests(&mut self, pattern: &mut Pat, path: Path) -> Option<()> {
        if tests_a_number(pattern) {
            self.tests.push((path, std::mem::replace(pattern, parse_quote!(_))));
            return Some(());
        }
        match pattern {
            Pat::Wild(_) => Some(()),
            Pat::Paren(inner) => self.take_tests(&mut inner.pat, path),
            Pat::Ident(name) if !name.ident.to_string().starts_with(char::is_uppercase) => {
                self.has_bindings = true;
                name.subpat
                    .take()
                    .map_or(Some(()), |(_, mut inner)| self.take_tests(&mut inner, path))
            }
            Pat::Tuple(tuple) => {
                (tuple.elems.iter_mut().enumerate()).try_for_each(|(field, item)| {
                    self.take_tests(item, [&path[..], &[field]].concat())
                })
            }
            _ => None,
        }
    }

    /// The rows of an arm.
    fn all_of(pattern: &Pat) -> Option<Vec<Self>> {
        match (Self::of(pattern), pattern) {
            (None, Pat::Or(any)) => any.cases.iter().map(Self::of).collect(),
            (row, _) => Some(vec![row?]),
        }
    }
}

/// The condition that the scrutinee's `part` fits a pattern.
fn test(part: &TokenStream, pattern: &Pat) -> TokenStream {
    let (span, path) = (pattern.span(), rewrite_path(pattern.span()));
    let number = quote!(#part.__subject());
    match pattern {
        Pat::Paren(inner) => test(part, &inner.pat),
        Pat::Or(any) => {
            let cases = any.cases.iter().map(|case| test(part, case));
            quote_spanned!(span=> (#(#cases)|*))
        }
        Pat::Range(range) => {
            let low = range.start.iter().map(|start| quote_spanned!(span=> (#number >= #start)));
            let high = range.end.iter().map(|end| match range.limits {
                RangeLimits::Closed(_) => quote_spanned!(span=> (#number <= #end)),
                RangeLimits::HalfOpen(_) => quote_spanned!(span=> (#number < #end)),
            });
            let both = low.chain(high);
            quote_spanned!(span=> (#(#both)&*))
        }
        Pat::Lit(literal) => quote_spanned!(span=> (#number == #literal)),
        // The name may be a variant's, which only a pattern can test.
        name => {
            quote_spanned!(span=> #path::Tested(&#part).__is(#name, ::compat::__plain!(|it| ::core::matches!(*it, #name))))
        }
    }
}

/// Whether the scrutinee is only looked at, and so must not be moved.
fn is_borrowed(rows: &[(Row, &Arm)]) -> bool {
    rows.iter().all(|(row, _)| !row.has_bindings)
}

fn part(path: &Path, rows: &[(Row, &Arm)]) -> TokenStream {
    let (scrutinee, fields) = (hidden("scrutinee"), path.iter().copied().map(syn::Index::from));
    let star = is_borrowed(rows).then(|| quote!(*));
    quote!((#star #scrutinee) #(.#fields)*)
}

/// A plain `match` that is never run, for rustc to say which values the arms leave out.
fn coverage(rows: &[(Row, &Arm)], span: Span) -> TokenStream {
    let mut paths =
        Vec::from_iter(rows.iter().flat_map(|(row, _)| row.tests.iter().map(|(path, _)| path)));
    paths.sort();
    paths.dedup();
    let patterns = rows.iter().filter(|(_, arm)| arm.guard.is_none()).map(|(row, _)| {
        let own = |path: &Path| {
            row.tests
                .iter()
                .find(|(own, _)| own == path)
                .map_or(quote!(_), |(_, it)| quote!(&(#it)))
        };
        let columns = paths.iter().map(|path| own(path));
        quote!((#(#columns),*))
    });
    let (parts, path) = (paths.iter().map(|path| part(path, rows)), rewrite_path(span));
    quote_spanned!(span=> if false { match (#(#path::Tested(&#parts).__plain()),*) { #(#patterns => {})* } })
}

/// Wraps the value of arm `position` of `count`, so that all have one type.
fn wrapped(value: TokenStream, position: usize, count: usize, path: &TokenStream) -> TokenStream {
    if count == 1 {
        return quote!(#path::Arm(#value));
    }
    let half = count / 2;
    let (side, inner) = match position.checked_sub(half) {
        None => (quote!(First), wrapped(value, position, half, path)),
        Some(position) => (quote!(Second), wrapped(value, position, count - half, path)),
    };
    quote!(#path::Either::#side(#inner))
}

/// `matches!(..)` as the `match` that it stands for.
pub fn matches_macro(call: &syn::Macro) -> Option<Expr> {
    let parser = |input: ParseStream| {
        let (scrutinee, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let guard =
            input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        let guard = guard.map(|guard| quote!(if #guard));
        Ok(
            parse_quote_spanned!(call.span()=> match (#scrutinee) { #pattern #guard => true, _ => false }),
        )
    };
    call.parse_body_with(parser).ok()
}

impl Rewriter {
    pub(super) fn if_let_on_numbers(&mut self, branch: &ExprIf) -> Option<TokenStream> {
        let (Expr::Let(syn::ExprLet { pat, expr, .. }), then) =
            (&*branch.cond, &branch.then_branch)
        else {
            return None;
        };
        let otherwise =
            branch.else_branch.as_ref().map_or(quote!(()), |(_, otherwise)| quote!(#otherwise));
        self.match_on_numbers(&parse_quote_spanned!(branch.if_token.span=> match (#expr) { #pat => #then, _ => #otherwise }))
    }

    pub(super) fn matching(&mut self, matching: &mut ExprMatch) -> Option<TokenStream> {
        if let Some(tokens) = self.match_on_numbers(matching) {
            return Some(tokens);
        }
        let known = self.known_of(&matching.expr);
        self.expression(&mut matching.expr, Use::Value);
        for arm in &mut matching.arms {
            let mark = self.scopes.mark();
            self.bind(&mut arm.pat, known);
            arm.guard.iter_mut().for_each(|(_, guard)| self.expression(guard, Use::Value));
            self.expression(&mut arm.body, Use::Value);
            arm.comma.get_or_insert_default();
            self.scopes.forget_since(mark);
        }
        None
    }

    fn match_on_numbers(&mut self, matching: &ExprMatch) -> Option<TokenStream> {
        let ExprMatch { attrs, match_token, expr, arms, .. } = matching;
        let mut rows = Vec::new();
        for arm in arms {
            rows.extend(
                Row::all_of(&arm.pat)
                    .filter(|_| arm.attrs.is_empty())?
                    .into_iter()
                    .map(|row| (row, arm)),
            );
        }
        let is_tested = |(row, arm): &(Row, &Arm)| !row.tests.is_empty() || arm.guard.is_some();
        let is_plain = self.is_plain(expr)
            && arms.iter().flat_map(|arm| &arm.guard).all(|(_, it)| self.is_plain(it));
        let gives_plain = rows.iter().any(|(row, Arm { body, .. })| {
            is_never_run_time(body) || !row.has_bindings && self.is_function(body)
        });
        if is_plain || gives_plain || self.is_untyped(expr) || !rows.iter().any(is_tested) {
            return None;
        }

        let (span, mark) = (match_token.span, self.scopes.mark());
        let mut head = Self::choice(expr, &rows, span);
        self.statements(&mut head);
        let covers = rows.iter().all(is_tested).then(|| coverage(&rows, span));
        let (head, arms) = (&head.stmts, self.arms(&rows, span));
        self.scopes.forget_since(mark);
        Some(quote_spanned!(span=> #(#attrs)* { #(#head)* #covers #arms }))
    }

    /// The kernel code that names the scrutinee, and sets `arm` to the number of the first row that fits.
    fn choice(scrutinee: &Expr, rows: &[(Row, &Arm)], span: Span) -> Block {
        let [name, arm] = ["scrutinee", "arm"].map(hidden);
        let borrow = is_borrowed(rows).then(|| quote!(&));
        let steps = (0u32..).zip(&rows[..rows.len() - 1]).map(|(position, (row, source))| {
            let tests = row.tests.iter().map(|(path, pattern)| test(&part(path, rows), pattern));
            let mut fits = quote_spanned!(span=> (#arm == #position) #(& #tests)*);
            if let Some((_, guard)) = &source.guard {
                let bindings = &row.bindings;
                fits = quote_spanned!(span=> #fits && { #[allow(unused_variables)] let #bindings = #name; #guard });
            }
            quote_spanned!(span=> let #arm = #arm + ((#arm == #position) & !(#fits)) as u32;)
        });
        parse_quote_spanned!(span=> { let #name = #borrow(#scrutinee); let #arm = 0u32; #(#steps)* })
    }

    /// The call that runs the arm.
    fn arms(&mut self, rows: &[(Row, &Arm)], span: Span) -> TokenStream {
        let (path, ways_out) = (rewrite_path(span), self.ways_out);
        let [name, arm, state_name, witness] = ["scrutinee", "arm", "state", "witness"].map(hidden);
        let Carry { state, pattern, prologue } =
            self.scopes.enter_closure(Construct::Closure, Catch::default(), span);
        let with_values = rows.iter().filter(|(_, arm)| !diverges(&arm.body)).count();
        let with_types = rows
            .iter()
            .filter(|(_, arm)| !diverges(&arm.body) && !is_inferred(tail(&arm.body)))
            .count();
        let (mut cases, mut position) = (Vec::new(), 0);
        for (number, (row, Arm { body, guard, .. })) in (0u32..).zip(rows) {
            let (bindings, allow) =
                (&row.bindings, guard.as_ref().map(|_| quote!(#[allow(unused_variables)])));
            let bind = row.has_bindings.then(|| quote!(#allow let #bindings = #name;));
            let mut block: Block = parse_quote!({ #bind (#body) });
            self.visit_block_mut(&mut block);
            let value = match diverges(body) {
                true if with_values == 0 => quote!(#path::Arm::<()>(#block)),
                true => quote!(#block),
                false if with_types == 0 => quote!(#path::Arm(#block)),
                false if is_inferred(tail(body)) => quote!(#path::Typing::Inferred(#block)),
                false => {
                    position += 1;
                    let value = wrapped(quote!(#block), position - 1, with_types, &path);
                    quote!(#path::Typing::Own(#value))
                }
            };
            let case = if number as usize + 1 == rows.len() { quote!(_) } else { quote!(#number) };
            cases.push(quote!(#case => #value));
        }
        self.scopes.leave();

        let count = rows.len() as u32;
        let call = quote_spanned! {span=>
            #path::Switch::switch(#arm, #count, #state_name, |#arm: u32, #state_name: &mut _| {
                let #pattern = #witness.typed(#state_name);
                #prologue
                #path::Ended(match #arm { #(#cases,)* })
            })
        };
        let whole = if with_values == 0 {
            let way_out = self.way_out(span);
            quote_spanned!(span=> let _ = #call; #way_out)
        } else {
            self.flow(call, ways_out, span)
        };
        quote_spanned!(span=> let #state_name = #state; let #witness = #path::Witness::of(&#state_name); #whole)
    }
}
