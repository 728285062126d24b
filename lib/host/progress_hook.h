#pragma once

namespace fairlead::host {

/// Has the host move the runtime whenever it waits, for the blocking calls that no fence can precede.
void install_progress_hook();
void remove_progress_hook();

}  // namespace fairlead::host
