#pragma once

#include "explain/algorithms.h"
#include "explain/command.h"
#include "explain/routes.h"

// From the command line to a question. These throw Error that names the option at fault.
namespace fairlead::explain {

MessageQuestion message_question(const topology::Graph& graph, const Arguments& arguments);
CollectiveQuestion collective_question(const topology::Graph& graph, const Arguments& arguments);

}  // namespace fairlead::explain
