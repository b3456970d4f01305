//! The work-items of a launch, and how they map onto the device's grid.

use super::Val;
use super::argument::NARROW_LIMIT;
use super::trace::with;
use crate::ir::{Compare, Op, Statement};
use crate::{DeviceInfo, DeviceKind, Error, Result, ScalarType};

/// The most work-groups along the first two dimensions of a folded grid.
const FOLD: usize = 1 << 15;

/// The work-items of a launch, in one to three dimensions. Dimension 0 varies fastest.
///
/// A `usize` or an array of them converts into a range whose work-group size the library picks.
/// A range is rounded up to whole work-groups, so a kernel must test its own index. A kernel is
/// compiled once for each work-group size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    size: [usize; 3],
    shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// `size` counts work-items, in this many dimensions.
    Automatic(usize),
    /// `size` counts work-items, in work-groups of this size.
    Items([usize; 3]),
    /// `size` counts work-groups of this size.
    Groups([usize; 3]),
}

/// A size in one to three dimensions: a `usize` or an array of them.
pub trait Extent: Copy + sealed::Padded {}

mod sealed {
    pub trait Padded {
        const DIMENSIONS: usize;

        fn padded(self) -> [usize; 3];
    }
}

macro_rules! extents {
    ($($ty:ty: $dimensions:literal, $pattern:pat => $padded:expr;)*) => {$(
        impl Extent for $ty {}

        impl sealed::Padded for $ty {
            const DIMENSIONS: usize = $dimensions;

            fn padded(self) -> [usize; 3] {
                let $pattern = self;
                $padded
            }
        }
    )*};
}

extents! {
    usize: 1, x => [x, 1, 1];
    [usize; 1]: 1, [x] => [x, 1, 1];
    [usize; 2]: 2, [x, y] => [x, y, 1];
    [usize; 3]: 3, size => size;
}

impl<E: Extent> From<E> for NdRange {
    fn from(size: E) -> Self {
        Self { size: size.padded(), shape: Shape::Automatic(E::DIMENSIONS) }
    }
}

/// A range as one device runs it.
pub(crate) struct Geometry {
    pub local: [usize; 3],
    pub groups: [usize; 3],
    /// The grid that is launched; `None` if the range is empty.
    pub native: Option<[u32; 3]>,
    /// Whether the native grid is the work-groups in a row, rather than `groups` itself.
    pub folded: bool,
    pub wide: bool,
}

fn fold_sizes(info: &DeviceInfo) -> [usize; 2] {
    [0, 1].map(|dimension| info.max_nd_range_groups[dimension].min(FOLD))
}

fn volume(size: [usize; 3]) -> u64 {
    size.iter().fold(1, |product, &side| product.saturating_mul(side as u64))
}

impl NdRange {
    /// At least `global` work-items, in work-groups of `local`.
    pub fn new<E: Extent>(global: E, local: E) -> Self {
        Self { size: global.padded(), shape: Shape::Items(local.padded()) }
    }

    /// `count` work-groups of `local` work-items.
    pub fn groups<E: Extent>(count: E, local: E) -> Self {
        Self { size: count.padded(), shape: Shape::Groups(local.padded()) }
    }

    /// Lays the range out for a device. `exceeded` makes the error for a resource, a need and a limit.
    #[inline]
    pub(crate) fn geometry(
        &self,
        info: &DeviceInfo,
        exceeded: impl Fn(&'static str, u64, u64) -> Error,
    ) -> Result<Geometry> {
        let within = |resource, need: u64, limit: u64| {
            if need <= limit { Ok(()) } else { Err(exceeded(resource, need, limit)) }
        };
        let local = match self.shape {
            Shape::Items(local) | Shape::Groups(local) => local,
            Shape::Automatic(dimensions) => {
                let mut local = [[256, 1, 1], [32, 8, 1], [16, 4, 4]][dimensions - 1];
                // A CPU runs a work-group fastest when it is one stretch of a row.
                if info.kind == DeviceKind::Cpu && dimensions > 1 && self.size[0] >= 64 {
                    local = [128, 1, 1];
                }
                while local[0] > 1 && volume(local) > info.max_work_group_size as u64 {
                    local[0] /= 2;
                }
                local
            }
        };
        if local.contains(&0) {
            return Err(Error::InvalidSize(format!("the work-group size {local:?} has a zero")));
        }
        within("work-items in a work-group", volume(local), info.max_work_group_size as u64)?;
        let across = |dimension: usize| self.size[dimension].div_ceil(local[dimension]);
        let groups = match self.shape {
            Shape::Groups(_) => self.size,
            _ => [across(0), across(1), across(2)],
        };

        let total = volume(groups);
        let folded = groups
            .iter()
            .zip(info.max_nd_range_groups)
            .any(|(&count, limit)| count > limit.min(u32::MAX as usize));
        let native = if folded && total > 0 {
            let [x, y] = fold_sizes(info).map(|side| side as u64);
            within("work-groups", total, x * y * info.max_nd_range_groups[2].min(FOLD) as u64)?;
            [total.min(x), total.div_ceil(x).min(y), total.div_ceil(x * y)].map(|side| side as u32)
        } else {
            within("work-groups", total, (FOLD as u64).pow(3))?;
            groups.map(|side| side as u32)
        };
        let wide = total.saturating_mul(volume(local)) > NARROW_LIMIT;
        Ok(Geometry { local, groups, native: (total > 0).then_some(native), folded, wide })
    }
}

/// The work-group's place in the range that was asked for.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub group: [Val<usize>; 3],
    pub groups: [Val<usize>; 3],
}

impl Grid {
    /// Declares the group counts as arguments and, on a folded grid, sends surplus groups home.
    pub fn trace() {
        let groups = *Val::<[usize; 3]>::__argument();
        let native = [0, 1, 2].map(|dimension| {
            Val::<u32>::of(with(|tracer| tracer.pure(ScalarType::U32, Op::GroupId(dimension))))
                .cast::<usize>()
        });
        let fold = with(|tracer| tracer.target.folded.then(|| fold_sizes(&tracer.target.info)));
        let group = fold.map_or(native, |[x, y]| {
            // A folded grid has fewer than twice the work-groups that were asked for.
            let number = native[0] + (native[1] + native[2] * y) * x;
            let number =
                Val::<usize>::of(with(|tracer| tracer.small(number.id(), u32::MAX.into())));
            let row = number / groups[0];
            let surplus = groups[2].compare(Compare::Le, row / groups[1]);
            with(|tracer| tracer.when(surplus.id(), |tracer| tracer.emit(Statement::Return)));
            [number % groups[0], row % groups[1], row / groups[1]]
        });
        with(|tracer| {
            let most = NARROW_LIMIT / u64::from(tracer.kernel.group_size);
            let [group, groups] = [(group, most), (groups, most + 1)].map(|(values, limit)| {
                values.map(|value| Val::of(tracer.small(value.id(), limit)))
            });
            tracer.grid = Some(Self { group, groups });
        });
    }
}
