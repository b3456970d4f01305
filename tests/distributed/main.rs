//! Transfers and distributed routines. Every rank runs every case, in one order, under `mpiexec`.
//!
//! Arguments choose the cases whose names contain them. `large` runs only when it is asked for.

mod failures;
mod matrices;
mod tall;
mod transfers;

use compat::distributed::{Communicator, mpi};
use compat::{Order, Queue, Result};

type Case = fn(&Queue, &Communicator<'_>) -> Result<()>;

const CASES: [(&str, Case); 11] = [
    ("transfers::ring", transfers::ring),
    ("transfers::blocks", transfers::blocks),
    ("transfers::collectives", transfers::collectives),
    ("transfers::large", transfers::large),
    ("matrices::layout", matrices::layout),
    ("matrices::products", matrices::products),
    ("matrices::traffic", matrices::traffic),
    ("tall::factors", tall::factors),
    ("tall::least_squares", tall::least_squares),
    ("failures::in_transfers", failures::in_transfers),
    ("failures::in_routines", failures::in_routines),
];

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    // The other ranks would wait for one that has only panicked.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));

    let filters: Vec<_> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| match filters.is_empty() {
        true => !name.ends_with("large"),
        false => filters.iter().any(|filter| name.contains(filter)),
    };
    let ranks = Communicator::world(&universe);
    let device = ranks.select_device().unwrap();
    // SAFETY: MPI is given the memory only of the host device, which is plain memory.
    let direct = unsafe { Communicator::world(&universe).cuda_aware() };
    let posing = compat::Device::posing_host(32, false).unwrap();
    let setups = [
        (&device, Order::InOrder, &ranks),
        (&posing, Order::OutOfOrder, &direct),
        (&posing, Order::InOrder, &ranks),
    ];

    for (name, case) in CASES.into_iter().filter(|(name, _)| is_chosen(name)) {
        let is_of_transfers = name.contains("transfers") && !name.ends_with("large");
        for (device, order, ranks) in &setups[..if is_of_transfers { setups.len() } else { 1 }] {
            let outcome = device.create_queue(*order).and_then(|queue| case(&queue, ranks));
            outcome.unwrap_or_else(|error| {
                panic!("{name}, on rank {} with {device}: {error}", ranks.rank())
            });
        }
        if ranks.agree(Ok(ranks.rank())) == Ok(0) {
            println!("{name}, on {} ranks from {device} ... ok", ranks.size());
        }
    }
}
