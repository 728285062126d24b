// For the fairlead command.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "standard.h"
