// Everything in toporeg's C++ interface.
#pragma once

#include <toporeg/boundary.h>
#include <toporeg/diagram.h>
#include <toporeg/distances.h>
#include <toporeg/interrupt.h>
#include <toporeg/losses.h>
#include <toporeg/modules.h>
#include <toporeg/sampler.h>
#include <toporeg/separation.h>
#include <toporeg/separation_rate.h>
