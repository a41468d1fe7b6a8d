// A page fault under an inlined call.
static mut UNTOUCHED: [u8; 1 << 20] = [0; 1 << 20];

#[no_mangle]
#[inline(never)]
pub fn landmark() {
    unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(UNTOUCHED[1 << 18]), 1) }
}

#[inline(always)]
fn inner() {
    landmark(); /* inner */
}

#[inline(never)]
fn outer() {
    inner(); /* outer */
    unsafe { std::ptr::read_volatile(&0) };
}

fn main() {
    outer();
}
