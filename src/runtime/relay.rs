//! Copies between two devices. The host waits for none of them.

use super::storage::Storage;
use super::submission::Submission;
use super::{AsView, Event, Queue, Region, Rows};
use crate::backend::{DeviceApi, MemoryKind};
use crate::{DeviceKind, Result};

const PIECE_BYTES: usize = 8 << 20;
/// One piece can be on its way up, one on its way down, and one wait between them.
const PIECES: usize = 3;

impl Queue {
    /// One of the regions is on this queue's device, and the queue runs its work in order. `rows` counts bytes.
    pub(super) fn copy_between_devices(
        &self,
        from: Region<'_>,
        to: Region<'_>,
        rows: Rows,
    ) -> Result<()> {
        let queue_for = |region: Region<'_>, writes| match region.device() == self.device() {
            true => Ok(self.clone()),
            false => region.nearest_queue(writes),
        };
        let (source, destination) = (queue_for(from, false)?, queue_for(to, true)?);
        let other = if from.device() == self.device() { to } else { from };
        if self.device().health().watch(self.device().native()?.reach(other.device().native()?))? {
            source.hand_over(from.read())?;
            destination.hand_over(to.write())?;
            return self.copy_reachable(from, to, rows).map(drop);
        }

        let Rows { count, width, from_pitch, to_pitch } = rows;
        let last = if count == 1 {
            relay([&source, &destination], from.part(0, width), to.part(0, width))?
        } else {
            // Each device packs its own side, so that a piece is one transfer, not one a row.
            // SAFETY: both buffers are written in full before they are read.
            let (packed, landed) = unsafe {
                (source.uninit::<u8>(count * width)?, destination.uninit::<u8>(count * width)?)
            };
            let (packed, landed) = (packed.as_view().region(), landed.as_view().region());
            source.copy_rows(from, packed, Rows::new(count, width).source_pitch(from_pitch))?;
            relay([&source, &destination], packed, landed)?;
            Some(destination.copy_rows(
                landed,
                to,
                Rows::new(count, width).destination_pitch(to_pitch),
            )?)
        };
        last.map_or(Ok(()), |last| self.wait_for(&last))
    }
}

/// Passes bytes through a ring of pinned pieces, and gives the last write.
///
/// A driver may make its caller wait for a copy to or from memory that another has pinned. So the pieces are the
/// source's, and the destination's calls are made from its backlog. A CPU is as happy with any memory.
fn relay(
    [source, destination]: [&Queue; 2],
    from: Region<'_>,
    to: Region<'_>,
) -> Result<Option<Event>> {
    let owner =
        if from.device().info().kind == DeviceKind::Cpu { to.device() } else { from.device() };
    let piece =
        |_| Storage::new::<u8>(owner, from.bytes.min(PIECE_BYTES), MemoryKind::Pinned, None);
    let pieces: Vec<_> =
        (0..from.bytes.div_ceil(PIECE_BYTES).min(PIECES)).map(piece).collect::<Result<_>>()?;
    source.hand_over(from.read())?;
    destination.hand_over(to.write())?;

    let mut last = None;
    for (start, piece) in (0..from.bytes).step_by(PIECE_BYTES).zip(pieces.iter().cycle()) {
        let (bytes, pointer) = (PIECE_BYTES.min(from.bytes - start), piece.host_pointer()?);
        let (from, to, piece) = (from.part(start, bytes), to.part(start, bytes), piece.region());
        // SAFETY: the piece has room, and the accesses keep both memories. Its last read is over.
        source.submit_as_is(&[from.read(), piece.write()], |submission| unsafe {
            submission.native.read(from.span(), pointer)
        })?;
        // SAFETY: likewise. The call reaches the driver only once the host has seen the read complete.
        let write = |submission: &mut Submission<'_>| unsafe {
            submission.native.write(to.span(), pointer)
        };
        last = Some(destination.submit_as_is(&[piece.read(), to.write()], write)?);
    }
    destination.flush()?;
    Ok(last)
}
