//! NVIDIA's cards, through CUDA.

use super::{DeviceProfile, Driver};
use crate::backends::intrinsics::Intrinsics;
use crate::{Aspect, DeviceInfo};

const SOURCE: &str = "The CUDA programming guide's table of compute capabilities, and published \
                      deviceQuery reports";

struct Card {
    profile: &'static str,
    name: &'static str,
    sm: u32,
    units: usize,
    items_per_unit: usize,
    shared_kib: usize,
    memory_bytes: u64,
}

#[rustfmt::skip]
const CARDS: [Card; 7] = [
    Card { profile: "nvidia-sm61", name: "GeForce GTX 1080", sm: 61, units: 20,
           items_per_unit: 2048, shared_kib: 48, memory_bytes: 8_500_871_168 },
    Card { profile: "nvidia-sm75", name: "Tesla T4", sm: 75, units: 40,
           items_per_unit: 1024, shared_kib: 64, memory_bytes: 15_655_829_504 },
    Card { profile: "nvidia-sm80", name: "A100", sm: 80, units: 108,
           items_per_unit: 2048, shared_kib: 163, memory_bytes: 42_298_834_944 },
    Card { profile: "nvidia-sm86", name: "GeForce RTX 3090", sm: 86, units: 82,
           items_per_unit: 1536, shared_kib: 99, memory_bytes: 25_447_170_048 },
    Card { profile: "nvidia-sm89", name: "GeForce RTX 4090", sm: 89, units: 128,
           items_per_unit: 1536, shared_kib: 99, memory_bytes: 25_250_627_584 },
    Card { profile: "nvidia-sm90", name: "H100", sm: 90, units: 132,
           items_per_unit: 2048, shared_kib: 227, memory_bytes: 85_017_493_504 },
    Card { profile: "nvidia-sm120", name: "GeForce RTX 5090", sm: 120, units: 170,
           items_per_unit: 1536, shared_kib: 99, memory_bytes: 33_660_534_784 },
];

pub(super) fn profiles() -> Vec<DeviceProfile> {
    CARDS.iter().map(profile).collect()
}

fn profile(card: &Card) -> DeviceProfile {
    use Aspect::*;
    let mut aspects =
        vec![Fp64, Fp64Transcendentals, Int64, Atomic64, ManagedMemory, ConcurrentWork];
    aspects.extend((card.sm == 90).then_some(WarpGroupMatrix));
    let info = DeviceInfo {
        name: format!("NVIDIA {}", card.name),
        vendor: Some("NVIDIA".into()),
        architecture: Some(format!("sm_{}", card.sm)),
        major_version: Some(card.sm / 10),
        minor_version: Some(card.sm % 10),
        compute_units: Some(card.units),
        global_memory_bytes: Some(card.memory_bytes),
        local_memory_bytes: card.shared_kib << 10,
        max_allocation_bytes: card.memory_bytes,
        max_work_group_size: 1024,
        max_work_items_per_compute_unit: Some(card.items_per_unit),
        max_registers_per_work_group: Some(64 << 10),
        subnormals: Some(true),
        nan_and_infinity: Some(true),
        aspects,
        has_root_barrier: card.sm >= 70,
        ..DeviceInfo::default()
    };
    DeviceProfile::new(card.profile, SOURCE, Driver::Cuda(Intrinsics::Nvidia { sm: card.sm }), info)
}
