//! Writes to the probe of probe.h under functions whose names need demangling.

const PROBE: usize = 0x1000_0000;
const READ_WRITE: i32 = 0x3;
const PRIVATE_ANONYMOUS_FIXED_NOREPLACE: i32 = 0x10_0022;

extern "C" {
    fn mmap(address: usize, size: usize, access: i32, flags: i32, fd: i32, offset: i64) -> usize;
}

mod shapes {
    pub trait Draw {
        fn draw(&self);
    }

    pub struct Circle;

    impl Draw for Circle {
        fn draw(&self) {
            unsafe { *(super::PROBE as *mut i32) = 1 }
        }
    }

    pub fn fill() {
        Circle.draw();
    }
}

fn main() {
    let address = unsafe {
        mmap(
            PROBE,
            4096,
            READ_WRITE,
            PRIVATE_ANONYMOUS_FIXED_NOREPLACE,
            -1,
            0,
        )
    };
    assert_eq!(address, PROBE);
    shapes::fill();
}
