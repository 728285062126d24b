#pragma once

#include "fairlead/transport.h"

// Lets the suite span two hosts: one rank's rail is in another process, and each call on it crosses a socket.
// Both functions throw an Error if they are given what cannot do that.
namespace fairlead::test {

/// `transport`, but for rank 1, whose calls go to `serve_far_rank` at the other end of `socket`. Each rank is alone on
/// its node, and none reads. The far rank's handlers run just after its poll, not within it. Once for a process.
fairlead_transport with_far_rank(const fairlead_transport& transport, int socket);

/// Returns when the other end closes.
void serve_far_rank(const fairlead_transport& transport, int socket);

}  // namespace fairlead::test
