//! Printing and panicking.
//!
//! The text is formatted once, while tracing. A [`Val`] formats as a mark, and leaves the tracer a note
//! of its primitives and of what was asked. The host fills each mark in when the kernel has run.

use std::fmt::{self, Arguments, Formatter};
use std::mem::MaybeUninit;

use super::memory::leaves;
use super::trace::{Id, Tracer, here, with};
use super::{Val, Value};
use crate::ScalarType::{Bool, U32};
use crate::ir::passes::slot;
use crate::ir::{self, Address, AtomicOp, Binary, BufferParam, Compare, Memory, Statement};
use crate::{LOG_WORDS, Message, Piece, Placeholder, Print, Show};

/// A mark is a number between these. Unicode sets their ends aside for a program's own use.
const MARK: [&str; 2] = ["\u{fdd0}run-time value ", "\u{fdd1}"];

/// What a trace has formatted and printed so far.
#[derive(Default)]
pub(crate) struct Log {
    marks: Vec<(Placeholder, Vec<Id>)>,
    prints: Vec<Print>,
    /// The buffer that takes the records, which follows those of the arguments.
    memory: Option<Memory>,
}

impl Log {
    pub fn into_prints(self) -> Vec<Print> {
        self.prints
    }
}

/// `print!`, or `eprint!` if `is_error`.
#[track_caller]
pub fn print(is_error: bool, text: Arguments<'_>) {
    let text = text.to_string();
    here(|tracer| {
        let (message, words) = tracer.message(&text);
        let number = tracer.literal(U32, tracer.log.prints.len() as u64);
        tracer.log.prints.push(Print { is_error, message });
        tracer.append_record(&[&[number], &words[..]].concat());
    });
}

/// `panic!`.
#[track_caller]
pub fn fail(text: Arguments<'_>) {
    let text = text.to_string();
    here(|tracer| {
        let (message, words) = tracer.message(&text);
        let kept = words.into_iter().take((slot::MAX_WORDS - slot::MESSAGE) as usize);
        let kept = kept.map(|word| tracer.value(word)).collect();
        tracer.panic(message, kept);
    });
}

impl Tracer {
    /// Takes a text apart at its marks, and gives the words of their values.
    fn message(&mut self, mut text: &str) -> (Message, Vec<Id>) {
        let (mut pieces, mut words) = (Vec::new(), Vec::new());
        while let Some((before, mark)) = text.split_once(MARK[0])
            && let Some((number, after)) = mark.split_once(MARK[1])
            && let Some((value, ids)) =
                number.parse().ok().and_then(|it: usize| self.log.marks.get(it).cloned())
        {
            pieces.extend([Piece::Text(before.into()), Piece::Value(value)]);
            ids.into_iter().for_each(|id| words.extend(self.words(id)));
            text = after;
        }
        pieces.push(Piece::Text(text.into()));
        (Message(pieces), words)
    }

    /// Claims room in the log and writes the words that fit. A full log's count stays as it is, so that
    /// it cannot wrap.
    fn append_record(&mut self, words: &[Id]) {
        let memory = *self.log.memory.get_or_insert_with(|| {
            self.kernel.buffers.push(BufferParam::Writable);
            Memory::Buffer(self.kernel.buffers.len() as u32 - 1)
        });
        let site = self.site;
        let at = |tracer: &mut Self, index: Id| Address {
            memory,
            ty: U32,
            index: tracer.value(index),
            site,
        };
        let claim = |tracer: &mut Self, count: usize| {
            let [first, count] = [0, count as u64].map(|it| tracer.literal(U32, it));
            let (at, operand, result) = (at(tracer, first), tracer.value(count), tracer.fresh(U32));
            tracer.emit(Statement::Atomic { result, op: AtomicOp::Add, at, operand });
            tracer.id(result)
        };
        let claimed = claim(self, 0);
        let has_room = self.compare_with(Compare::Le, claimed, LOG_WORDS.into());
        self.when(has_room, |tracer| {
            let start = claim(tracer, words.len());
            for (position, &word) in (1..).zip(words) {
                let index = tracer.binary_with(Binary::Add, start, position);
                let fits = tracer.compare_with(Compare::Le, index, LOG_WORDS.into());
                let (values, guard): (Vec<ir::Value>, _) =
                    (vec![tracer.value(word)], Some(tracer.value(fits)));
                let to = at(tracer, index);
                tracer.emit(Statement::Store { values, to, guard });
            }
        });
    }
}

/// The value whose primitives have these words: one each, or two if they have 64 bits.
pub(crate) fn from_words<T: Value>(mut words: &[u32]) -> T {
    let mut value = MaybeUninit::<T>::zeroed();
    for field in leaves::<T>() {
        let size = field.ty.size_bytes();
        let own = words.split_off(..size.div_ceil(4)).unwrap_or_default();
        let bits = own.iter().rfold(0, |high, &word| high << 32 | u64::from(word));
        let bytes = if field.ty == Bool { bits.min(1) } else { bits }.to_ne_bytes();
        let bytes =
            if cfg!(target_endian = "little") { &bytes[..size] } else { &bytes[8 - size..] };
        // SAFETY: `Element` promises a primitive of this size at this offset.
        unsafe {
            value.as_mut_ptr().cast::<u8>().add(field.offset_bytes).copy_from(bytes.as_ptr(), size)
        };
    }
    // SAFETY: an `Element` accepts any valid value in each primitive, and each has one.
    unsafe { value.assume_init() }
}

impl<T: Value> Val<T> {
    fn mark(self, show: Show, asked: &mut Formatter<'_>) -> fmt::Result {
        let words = leaves::<T>().iter().map(|field| field.ty.size_bytes().div_ceil(4)).sum();
        let number = with(|tracer| {
            tracer.log.marks.push((Placeholder::new(words, show, asked), self.ids().to_vec()));
            tracer.log.marks.len() - 1
        });
        asked.write_str(MARK[0])?;
        asked.write_str(&number.to_string())?;
        asked.write_str(MARK[1])
    }
}

macro_rules! formats {
    ($($format:ident),*) => {$(
        /// In a kernel's `println!` or `panic!`, it shows what the work-item computed.
        impl<T: Value + fmt::$format> fmt::$format for Val<T> {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                self.mark(|words, f| fmt::$format::fmt(&from_words::<T>(words), f), f)
            }
        }
    )*};
}

formats!(Display, Debug, LowerExp, UpperExp, LowerHex, UpperHex, Binary, Octal);
