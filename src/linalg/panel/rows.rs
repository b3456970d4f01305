//! A work-item's rows of a panel.
//!
//! Registers cannot be indexed at run time. So each step turns the rows by one place: the next column is then
//! always the first, and the finished ones are last.

use crate::collective::vector_len;
use crate::kernel::*;

/// A work-group's part of a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::linalg) struct Tile {
    /// The most columns; a power of two.
    pub width: usize,
    pub items: usize,
    /// The rows of each work-item.
    pub each: usize,
}

impl Tile {
    pub fn rows(self) -> usize {
        self.items * self.each
    }
}

#[derive(State)]
pub(in crate::linalg) struct Rows<T: Field> {
    /// Those past the panel's edges start as zeros.
    pub entries: Vec<Vec<Val<T>>>,
    /// Which row of the panel each is.
    pub numbers: Vec<Val<u32>>,
}

/// The column at `place` of a row of `width`, after so many turns.
pub(in crate::linalg) fn column(turns: Val<usize>, place: impl Index, width: usize) -> Val<usize> {
    (turns + place.index()) % width
}

impl<T: Field> Rows<T> {
    /// The rows as they are after so many turns. Only the columns from `least` on are read.
    #[device]
    pub fn load(a: &GlobalMatrix<T>, tile: Tile, turns: Val<usize>, least: Val<usize>) -> Self {
        let first = group_id() * tile.rows() + local_id();
        let numbers: Vec<_> = (0..tile.each).map(|i| (first + i * tile.items) as u32).collect();
        let entry = |row: Val<usize>, place: usize| {
            let col = column(turns, place, tile.width);
            a.load_or_zero(row, col, (row < a.rows()) & (col < a.cols()) & (col >= least))
        };
        let row =
            |row: &Val<u32>| (0..tile.width).map(|place| entry(*row as usize, place)).collect();
        Self { entries: numbers.iter().map(row).collect(), numbers }
    }

    /// Stores what `value` makes of each entry, its row and its column, for the columns from `least` on.
    #[device]
    pub fn store(
        &self,
        a: &mut GlobalMatrix<T>,
        [turns, least]: [Val<usize>; 2],
        value: impl Fn(Val<T>, Val<usize>, Val<usize>) -> Val<T>,
    ) {
        #[unroll]
        for (entries, number) in self.entries.iter().zip(&self.numbers) {
            #[unroll]
            for (place, entry) in entries.iter().enumerate() {
                let (row, col) = (*number as usize, column(turns, place, entries.len()));
                let is_wanted = (row < a.rows()) & (col < a.cols()) & (col >= least);
                a.store_if(row, col, value(*entry, row, col), is_wanted);
            }
        }
    }

    /// Subtracts `multiple` times `terms` from row `i`, and puts `finished` last in place of its first entry.
    pub fn turn(&mut self, i: usize, multiple: Val<T>, terms: &[Val<T>], finished: Val<T>) {
        let updated = self.entries[i]
            .iter()
            .zip(terms)
            .map(|(&entry, &term)| (-multiple).mul_add(term, entry));
        self.entries[i] = updated.skip(1).chain([finished]).collect();
    }

    /// A row of `shared` from `start` on, which is a multiple of its width. Entries past the first `live`
    /// may be taken for zeros.
    pub fn read_row(&self, shared: &Shared<T>, [start, live]: [Val<usize>; 2]) -> Vec<Val<T>> {
        // SAFETY: shared arrays are aligned, and a row is whole vectors.
        let load = |at: usize| unsafe {
            shared.load_aligned(start + at, Self::VECTOR, Self::is_live(at, live))
        };
        (0..self.entries[0].len()).step_by(Self::VECTOR).flat_map(load).collect()
    }

    /// Writes the work-item's row whose number is `number`, if it has that one, as [`Self::read_row`] reads it.
    #[device]
    pub fn write_row(
        &self,
        number: Val<u32>,
        shared: &mut Shared<T>,
        [start, live]: [Val<usize>; 2],
    ) {
        #[unroll]
        for (entries, own) in self.entries.iter().zip(&self.numbers) {
            if *own == number {
                #[unroll]
                for (at, vector) in entries.chunks(Self::VECTOR).enumerate() {
                    // SAFETY: as there.
                    unsafe {
                        shared.store_aligned(
                            start + at * Self::VECTOR,
                            vector,
                            Self::is_live(at * Self::VECTOR, live),
                        )
                    };
                }
            }
        }
    }

    /// Places share their tests in eights.
    fn is_live(place: usize, live: Val<usize>) -> Val<bool> {
        Val::from(place / 8 * 8).below(live) | (place < 8)
    }

    const VECTOR: usize = vector_len::<T>();
}
