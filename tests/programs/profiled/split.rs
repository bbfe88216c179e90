//! Spends 50, 30 and 20 percent of its time under half, third and fifth.
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static SINK: AtomicU32 = AtomicU32::new(1);

#[inline(never)]
fn burn(steps: u32) -> u32 {
    (0..steps).fold(SINK.load(SeqCst), |value, _| {
        value.wrapping_mul(1664525).wrapping_add(value >> 13)
    })
}

#[inline(never)]
fn half(unit: u32) {
    SINK.store(burn(5 * unit), SeqCst);
}

#[inline(never)]
fn third(unit: u32) {
    SINK.store(burn(3 * unit), SeqCst);
}

#[inline(never)]
fn fifth(unit: u32) {
    SINK.store(burn(2 * unit), SeqCst);
}

fn main() {
    for unit in (150_000..250_000).step_by(500) {
        half(unit);
        third(unit);
        fifth(unit);
    }
}
