// Stops at a breakpoint under known callers.
mod shapes {
    pub struct Square(pub usize);

    impl Square {
        #[inline(never)]
        pub fn area(&self) -> usize {
            unsafe { std::arch::asm!("int3", "nop") };
            self.0 * self.0
        }
    }
}

#[inline(never)]
fn measure(side: usize) -> usize {
    shapes::Square(side).area() + 1
}

fn main() {
    println!("{}", measure(std::env::args().count()));
}
