//! What a caller may choose about a product.

use super::MatmulScalar;
use super::tiling::{Arithmetic, Engine, Tiling};
use super::tuning::RowSource;
use crate::{Device, MatrixInput, Requirement, Triangle};

/// The choices that a product leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MatmulOptions {
    pub(super) tf32: bool,
    pub(super) bf16_pieces: bool,
    pub(super) triangle: Option<Triangle>,
    pub(super) engine: Option<Engine>,
    pub(super) tiling: Option<Tiling>,
    pub(super) splits: Option<usize>,
    pub(super) repack: Option<bool>,
    pub(super) shared: Option<Option<usize>>,
    pub(super) rows: RowSource,
    /// The most bytes of each part of the workspace.
    pub(super) room: Option<[usize; 3]>,
    /// Whether it is one of a routine's many products, of all shapes. It then has only a few tilings to
    /// choose among, and may be a trapezoid.
    pub(super) is_update: bool,
}

impl MatmulOptions {
    /// Allows `f32` inputs to be cut to ten bits of mantissa, where the device is then faster.
    #[must_use]
    pub fn tf32(self, allowed: bool) -> Self {
        Self { tf32: allowed, ..self }
    }

    /// Allows an `f32` product to be computed from three `bf16` pieces of each element, where the device is
    /// then faster. It is at least as accurate, but takes a workspace, and its last bits differ.
    #[must_use]
    pub fn bf16_pieces(self, allowed: bool) -> Self {
        Self { bf16_pieces: allowed, ..self }
    }

    /// Computes only this triangle of a square result. The other is neither read nor written.
    #[must_use]
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { triangle: Some(triangle), ..self }
    }

    /// Uses this engine and not the fastest. If it cannot run, the product is `Error::Unsupported`.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine: Some(engine), ..self }
    }

    /// For tuning and tests: uses this tiling, and this many splits of the depth if given.
    ///
    /// # Safety
    ///
    /// The tiling must be of the kind that the tuning tables hold.
    #[doc(hidden)]
    #[must_use]
    pub unsafe fn tiling(self, tiling: Tiling, splits: Option<usize>) -> Self {
        Self { tiling: Some(tiling), splits, ..self }
    }

    /// For tuning and tests: repacks each operand that could gain by it, or only those that must be.
    #[doc(hidden)]
    #[must_use]
    pub fn repack(self, wanted: bool) -> Self {
        Self { repack: Some(wanted), ..self }
    }

    /// For tuning and tests: has pairs of work-groups share the operand on this side, where they can, or none.
    #[doc(hidden)]
    #[must_use]
    pub fn shared(self, side: Option<usize>) -> Self {
        Self { shared: Some(side.map(|side| side.min(1))), ..self }
    }

    /// The default options, for a product that must fit in what `room_for_products` gave.
    pub(crate) fn within(room: &Requirement) -> Self {
        Self { room: Some([0, 1, 2].map(|part| room.part(part))), ..Self::default() }
    }

    /// The options of a factorisation's update, which may be kept to a triangle of any shape.
    pub(crate) fn for_update(room: &Requirement, triangle: Option<Triangle>) -> Self {
        Self { is_update: true, triangle, ..Self::within(room) }
    }

    /// A user's kernel may end one work-group of a pair, which would leave the other waiting. So it gets none.
    pub(super) fn for_users_kernel(&self) -> Self {
        self.clone().shared(None)
    }

    /// A device that cannot multiply in TF32 multiplies exactly.
    pub(super) fn arithmetic<T: MatmulScalar>(&self, device: &Device) -> Arithmetic {
        let shapes = &device.info().matrix_shapes;
        Arithmetic::of::<T>(
            self.tf32 && shapes.iter().any(|shape| shape.input == MatrixInput::Tf32),
        )
    }
}
