/* The kernel raises a USDT semaphore in the first writable mapping of its page of the file. LLD would let that page be
   shared with the segment before, and a tracer that was attached before the library was loaded would see no probe. */
SECTIONS { .probes : ALIGN(CONSTANT(MAXPAGESIZE)) { *(.probes) } } INSERT AFTER .data;
