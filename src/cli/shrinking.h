/* Recordings and binaries are mapped, and touching what has been cut off one raises SIGBUS. */
#pragma once

/* From now on that ends the process with a message and the status for a failure. */
void explain_shrinking_files(void);
