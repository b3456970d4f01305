//! Turns accesses to elements into accesses to their primitives.

use super::super::trace::{Id, Tracer, with};
use super::super::{Val, Value};
use crate::ir::{Address, Binary, Memory, Site, Statement};
use crate::{Element, ScalarType};

/// One primitive of an element.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub offset_bytes: usize,
    pub ty: ScalarType,
}

pub(crate) fn leaves<T: Element>() -> Vec<Field> {
    let mut fields = Vec::new();
    T::fields(0, &mut |offset_bytes, ty| fields.push(Field { offset_bytes, ty }));
    fields
}

/// Where one primitive of element `i` is: at index `i * stride + offset` of `memory`.
#[derive(Clone, Copy)]
struct Column {
    memory: Memory,
    ty: ScalarType,
    stride: usize,
    offset: usize,
}

/// How the elements of an array lie in the IR's memories.
#[derive(Clone)]
pub(crate) struct Storage {
    columns: Vec<Column>,
}

impl Storage {
    /// Rust's own layout, in a buffer.
    pub fn interleaved<T: Element>(memory: Memory) -> Self {
        let column = |Field { offset_bytes, ty }| Column {
            memory,
            ty,
            stride: size_of::<T>() / ty.size_bytes(),
            offset: offset_bytes / ty.size_bytes(),
        };
        Self { columns: leaves::<T>().into_iter().map(column).collect() }
    }

    /// A shared or private array has one type, so a struct of several takes one array for each
    /// field. `declare` gets the type and the number of primitives for each element.
    pub fn on_chip<T: Element>(mut declare: impl FnMut(ScalarType, usize) -> Memory) -> Self {
        let fields = leaves::<T>();
        match fields.first() {
            Some(first) if fields.iter().all(|field| field.ty == first.ty) => {
                Self::interleaved::<T>(declare(first.ty, size_of::<T>() / first.ty.size_bytes()))
            }
            _ => {
                let column =
                    |Field { ty, .. }| Column { memory: declare(ty, 1), ty, stride: 1, offset: 0 };
                Self { columns: fields.into_iter().map(column).collect() }
            }
        }
    }

    pub fn memories(&self) -> impl Iterator<Item = Memory> {
        self.columns.chunk_by(|a, b| a.memory == b.memory).map(|run| run[0].memory)
    }

    /// Whether the elements are primitives of one type, back to back.
    pub fn is_dense(&self) -> bool {
        let (first, count) = (self.columns.first(), self.columns.len());
        self.columns.iter().all(|column| {
            column.stride == count
                && first.is_some_and(|f| (f.memory, f.ty) == (column.memory, column.ty))
        })
    }

    /// The primitives in each access, for `count` of them that start at a multiple of `count`.
    fn vector_width(&self, count: usize) -> usize {
        let Some(first) = self.columns.first().filter(|_| self.is_dense()) else { return 1 };
        let size = first.ty.size_bytes();
        let width = (1 << count.trailing_zeros().min(4)).min(16 / size);
        if width * size < 4 || matches!(first.memory, Memory::Private(_)) { 1 } else { width }
    }
}

/// Consecutive elements, whose bounds have been dealt with. If there are several, the first one's
/// position is a multiple of their number.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub storage: &'a Storage,
    pub element: Id,
    pub guard: Id,
    pub site: Site,
}

impl Place<'_> {
    /// The address of the primitive that is `position` after the first.
    pub fn address(&self, tracer: &mut Tracer, position: usize) -> Address {
        let columns = &self.storage.columns;
        let Column { memory, ty, stride, offset } = columns[position % columns.len()];
        let element = match memory {
            Memory::Buffer(_) => self.element,
            _ => tracer.cast(self.element, ScalarType::U32),
        };
        let index = match (stride, position / columns.len() * stride + offset) {
            (1, 0) => element,
            (_, offset) => {
                let start = tracer.binary_with(Binary::Mul, element, stride as u64);
                tracer.binary_with(Binary::Add, start, offset as u64)
            }
        };
        Address { memory, ty, index: tracer.value(index), site: self.site }
    }

    pub fn load_one<T: Value>(&self) -> Val<T> {
        self.load(1)[0]
    }

    pub fn load<T: Value>(&self, count: usize) -> Vec<Val<T>> {
        with(|tracer| {
            let total = count * self.storage.columns.len();
            let width = self.storage.vector_width(total);
            let mut loaded = Vec::with_capacity(total);
            for position in (0..total).step_by(width) {
                let from = self.address(tracer, position);
                loaded.extend(tracer.load(from, width, self.guard));
            }
            let mut loaded = loaded.into_iter();
            let mut next = |leaf| {
                let id = loaded.next().expect("each primitive has been loaded");
                tracer.named(leaf, id)
            };
            (0..count).map(|_| Val::__assemble(&mut next)).collect()
        })
    }

    pub fn store_all<T: Value>(&self, values: &[Val<T>]) {
        let ids: Vec<_> = values.iter().flat_map(|value| value.ids()).map(Some).collect();
        with(|tracer| self.store(tracer, &ids));
    }

    /// Stores the primitives that are given, and leaves the others alone.
    pub fn store(&self, tracer: &mut Tracer, ids: &[Option<Id>]) {
        let whole = ids.iter().all(Option::is_some);
        let width = if whole { self.storage.vector_width(ids.len()) } else { 1 };
        for (chunk, ids) in ids.chunks(width).enumerate().filter(|(_, ids)| ids[0].is_some()) {
            let to = self.address(tracer, chunk * width);
            tracer.require_writable(to);
            let values = ids.iter().flatten().map(|&id| tracer.value(id)).collect();
            let guard = tracer.guard(self.guard);
            tracer.emit(Statement::Store { values, to, guard });
        }
    }
}

impl Tracer {
    fn load(&mut self, from: Address, width: usize, guard: Id) -> Vec<Id> {
        let results: Vec<_> = (0..width).map(|_| self.fresh(from.ty)).collect();
        let loaded = results.iter().map(|&result| self.id(result)).collect();
        let guard = self.guard(guard);
        self.emit(Statement::Load { results, from, guard });
        loaded
    }

    fn guard(&mut self, condition: Id) -> Option<crate::ir::Value> {
        (self.constant(condition) != Some(1)).then(|| self.value(condition))
    }

    pub(crate) fn require_writable(&mut self, address: Address) {
        if !self.kernel.is_writable(address.memory) {
            let reason = "it writes to memory that the launcher was only lent for reading";
            self.fail(self.target.invalid(address.site, reason));
        }
    }
}
