/* The protocol of record/ring.h, for Spin, which tries every interleaving: `bin/rake test:model`.
 *
 * Each access to shared memory is one step. Memory is sequentially consistent here, so the memory orders are left to
 * ThreadSanitizer. Positions start just below their modulus, and the producers offer more than fits. The ring is a small
 * one, whose chunk is one cell, so `tail` also stands for `reusable`.
 *
 * To check the order, every push draws a ticket in the step that settles it, and writes that ticket to its cells. The
 * consumer must meet the tickets in order, and a gap must stand for exactly those that are missing.
 */

#define PRODUCERS 2
#define PUSHES 3
#define CAPACITY 4
#define MODULUS 32
#define START (MODULUS - 3)

#define CELL(position) cells[(position) % CAPACITY]
#define DISTANCE(from, to) (((to) + MODULUS - (from)) % MODULUS)
#define SIGNED(distance) ((distance) < MODULUS / 2 -> (distance) : (distance) - MODULUS)
#define HAS_PAYLOAD 64

byte cells[CAPACITY];
byte head = START, drops; /* One word. */
byte tail = START;
byte tickets;

inline write(position, value) {
  d_step { assert(CELL(position) == 0); CELL(position) = value }
}

active [PRODUCERS] proctype producer() {
  byte pushes, size, seen_head, seen_drops, ticket;
  bool fits;

  do
  :: pushes == PUSHES -> break
  :: atomic { pushes < PUSHES -> if :: size = 1 :: size = 2 fi; seen_head = head; seen_drops = drops }

     /* ring_reserve */
     do
     :: ticket != 0 -> break
     :: d_step { ticket == 0 -> fits = seen_drops == 0 && SIGNED(DISTANCE(tail, seen_head)) + size <= CAPACITY }
        d_step {
          if
          :: head == seen_head && drops == seen_drops ->
             if :: fits -> head = (head + size) % MODULUS :: else -> drops++ fi;
             tickets++;
             ticket = tickets;
             assert(DISTANCE(tail, head) <= CAPACITY)
          :: else -> seen_head = head; seen_drops = drops
          fi
        }
     od;

     /* ring_push_payload and ring_commit */
     if
     :: fits && size == 1 -> write(seen_head, ticket)
     :: fits && size == 2 -> write(seen_head + 1, ticket); write(seen_head, ticket + HAS_PAYLOAD)
     :: else
     fi;
     d_step { pushes++; size = 0; seen_head = 0; seen_drops = 0; ticket = 0; fits = false }
  od
}

/* It blocks where the real one polls, so a ticket that is never accounted for shows as a deadlock. */
active proctype consumer() {
  byte accounted, position = START, end, zeroed;

  do
  :: accounted == PRODUCERS * PUSHES -> break

  /* ring_cursor, then ring_next for as long as it likes */
  :: d_step { head != tail && CELL(tail) != 0 -> end = head }
     do
     :: d_step { position != end && CELL(position) != 0 ->
          accounted++;
          assert(CELL(position) % HAS_PAYLOAD == accounted);
          if
          :: CELL(position) >= HAS_PAYLOAD -> assert(CELL(position + 1) == accounted); position++
          :: else
          fi;
          position = (position + 1) % MODULUS
        }
     :: position != tail -> break
     od;

     /* ring_release */
     do
     :: d_step { zeroed < DISTANCE(tail, position) -> CELL(tail + zeroed) = 0; zeroed++ }
     :: else -> break
     od;
     atomic { tail = position; zeroed = 0; end = 0 }

  /* ring_take_drops: a load, and then an exchange */
  :: drops > 0 && head == tail ->
     d_step { accounted = accounted + drops; head = tail; drops = 0; assert(accounted == tickets) }
  od;

  assert(head == tail && drops == 0)
}
