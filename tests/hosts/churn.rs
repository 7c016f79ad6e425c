// Passes maps between threads, allocates over-aligned boxes, and unwinds from panics.
use std::collections::BTreeMap;
use std::{panic, sync::mpsc, thread};

#[repr(align(256))]
struct Aligned(usize);

#[no_mangle]
#[inline(never)]
fn churn_words(seed: usize) -> BTreeMap<String, Box<Aligned>> {
    assert!(seed % 50 != 0);
    (0..500).map(|i| (format!("{}", i * seed), Box::new(Aligned(i)))).collect()
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let (sender, receiver) = mpsc::sync_channel(8);
    for first in 0..4 {
        let sender = sender.clone();
        thread::spawn(move || {
            for seed in (first..1000).step_by(4) {
                sender.send(panic::catch_unwind(|| churn_words(seed)).unwrap_or_default()).unwrap();
            }
        });
    }
    drop(sender);
    let sum: usize = receiver.iter().flatten().map(|(key, value)| key.len() + value.0).sum();
    println!("{}", sum);
}
