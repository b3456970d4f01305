//! Sends, receives and collectives.

use compat::Result;
use compat::distributed::{Communicator, Reduction, Request};
use compat::prelude::*;

#[kernel]
fn add(amount: Val<u32>, x: &mut Global<u32>) {
    if global_id() < x.len() {
        x[global_id()] += amount;
    }
}

/// The next rank and the previous one.
pub fn neighbours(ranks: &Communicator<'_>) -> [usize; 2] {
    [1, ranks.size() - 1].map(|step| (ranks.rank() + step) % ranks.size())
}

/// A message is what the work before it has left, and those of one tag keep their order.
pub fn ring(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let [next, previous] = neighbours(ranks);
    for len in [0, 1, 300_001] {
        let mut own = queue.filled(len, ranks.rank() as u32)?;
        let mut arrived = [queue.zeros::<u32>(len)?, queue.zeros(len)?, queue.zeros(len)?];
        let mut requests = Vec::new();
        for tag in [0, 7, 0] {
            add(queue, len, 100, &mut own)?;
            requests.push(ranks.send(queue, &own, next, tag));
        }
        queue.zero(&mut own)?;
        requests.extend(
            arrived
                .iter_mut()
                .zip([7, 0, 0])
                .map(|(to, tag)| ranks.receive(queue, to, previous, tag)),
        );
        // Ranks may wait in any order.
        requests.rotate_left(ranks.rank() % 6);
        requests.into_iter().try_for_each(Request::wait)?;
        for (mut arrived, amount) in arrived.into_iter().zip([200, 100, 300]) {
            add(queue, len, 1, &mut arrived)?;
            assert!(arrived.to_vec()? == vec![previous as u32 + amount + 1; len]);
        }
    }
    Ok(())
}

pub fn blocks(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let ([next, previous], layouts) = (neighbours(ranks), [Layout::ColumnMajor, Layout::RowMajor]);
    let entry = |rank: usize, row: usize, col: usize| (100 * rank + 10 * row + col) as f32;
    for (from, to) in layouts.into_iter().flat_map(|from| layouts.map(|to| (from, to))) {
        let own = MatrixBuf::copy_of(
            queue,
            &MatrixBuf::from_fn(queue, 7, 5, |row, col| entry(ranks.rank(), row, col))?,
            from,
        )?;
        let mut target = MatrixBuf::<f32>::batch_of_zeros(queue, 1, 6, 6, to)?;
        let send = ranks.send(queue, own.block(2..5, 1..3)?, next, 0);
        let receive = ranks.receive(queue, target.block_mut(1..4, 4..)?, previous, 0);
        while !receive.is_complete() {}
        receive.wait().and(send.wait())?;
        let target = target.to_host()?;
        for (row, col) in (0..36).map(|at| (at / 6, at % 6)) {
            let is_inside = (1..4).contains(&row) && col >= 4;
            assert_eq!(
                target[(row, col)],
                if is_inside { entry(previous, row + 1, col - 3) } else { 0.0 }
            );
        }
    }
    Ok(())
}

pub fn collectives(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    let (rank, size) = (ranks.rank(), ranks.size());
    let (root, total) = (size - 1, size * (size - 1) / 2);
    let mut shared = queue.managed::<i64>(3)?;
    shared.write()?.fill(rank as i64 - 9);
    let mut sums = MatrixBuf::from_fn(queue, 3, 3, |row, _| Complex::new(rank as f32, row as f32))?;
    let [mut least, mut most] =
        [queue.upload(&[rank as i8, -(rank as i8)])?, queue.upload(&[rank as i8, -(rank as i8)])?];
    // Rank 0 has no part.
    let (part, mut whole) = (
        queue.filled(rank, rank as u16)?,
        queue.zeros::<u16>(if rank == root { total } else { 0 })?,
    );

    let mut requests = vec![
        ranks.broadcast(queue, &mut shared, root),
        ranks.all_reduce(queue, sums.block_mut(1.., ..2)?, Reduction::Sum),
        ranks.all_reduce(queue, &mut least, Reduction::Min),
        ranks.all_reduce(queue, &mut most, Reduction::Max),
        ranks.gather(queue, &part, &mut whole, root),
    ];
    requests.rotate_left(rank % 5);
    requests.into_iter().try_for_each(Request::wait)?;

    assert_eq!(*shared.read()?, [root as i64 - 9; 3]);
    assert_eq!([least.to_vec()?, most.to_vec()?], [[0, -(root as i8)], [root as i8, 0]]);
    let sums = sums.to_host()?;
    assert_eq!(
        [sums[(2, 1)], sums[(2, 2)]],
        [Complex::new(total as f32, 2.0 * size as f32), Complex::new(rank as f32, 2.0)]
    );
    let parts = (0..size).filter(|_| rank == root).flat_map(|rank| vec![rank as u16; rank]);
    assert_eq!(whole.to_vec()?, parts.collect::<Vec<_>>());
    Ok(())
}

/// Each rank needs 6 GiB.
pub fn large(queue: &Queue, ranks: &Communicator<'_>) -> Result<()> {
    const LEN: usize = (1 << 31) + 5;
    const PLACES: [usize; 4] = [0, 1 << 30, 1 << 31, LEN - 1];
    let (mut data, last) = (queue.zeros::<u8>(LEN)?, ranks.size() - 1);
    let marks =
        |data: &Buffer<u8>| PLACES.iter().map(|&at| data.get(at)).collect::<Result<Vec<_>>>();
    if ranks.rank() == 0 {
        PLACES.into_iter().zip(1..).try_for_each(|(at, mark)| data.set(at, mark))?;
    }
    let send = (ranks.rank() == 0).then(|| ranks.send(queue, &data, last, 0));
    if ranks.rank() == last {
        ranks.receive(queue, &mut data, 0, 0).wait()?;
    }
    send.map_or(Ok(()), Request::wait)?;
    queue.zero(&mut data.view_mut(..if ranks.rank() == last { 0 } else { LEN })?)?;
    ranks.broadcast(queue, &mut data, last).wait()?;
    assert_eq!(marks(&data)?, [1, 2, 3, 4]);
    ranks.all_reduce(queue, &mut data, Reduction::Sum).wait()?;
    assert_eq!(marks(&data)?, [1, 2, 3, 4].map(|mark| mark * ranks.size() as u8));
    Ok(())
}
