// The kernels' own source, compiled as C++ against the emulator.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "cuda/band.cu"
#include "cuda/boruvka.cu"
#include "cuda/density.cu"
#include "cuda/directions.cu"
#include "cuda/distances.cu"
#include "cuda/dtm.cu"
#include "cuda/fields.cu"
#include "cuda/rips.cu"
#include "cuda/separation.cu"
// NOLINTEND(bugprone-suspicious-include)
