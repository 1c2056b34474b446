// A double of NVIDIA's driver. It is compiled against the real cuda.h, so what Python passes by
// ctypes is read by the real signatures and layouts. It checks the rules that the header states.
#include <cuda.h>

#include <algorithm>
#include <vector>

#define REQUIRE(rule) \
  if (!(rule)) return CUDA_ERROR_INVALID_VALUE

struct CUctx_st {
  std::vector<int> groups;  // of multiprocessors, within one of which a cluster must lie

  unsigned multiprocessors() const {
    unsigned sum = 0;
    for (int group : groups) sum += group;
    return sum;
  }
};
struct CUgreenCtx_st : CUctx_st {};
struct CUdevResourceDesc_st {
  unsigned multiprocessors;
};
struct CUstream_st {
  CUcontext context;
  int last;  // the latest operation that its next one waits for
};
struct CUevent_st : CUstream_st {};

static CUctx_st primary;
static CUcontext current;
static CUstream_st legacy{&primary};
static int operations;

static CUstream_st& of(CUstream stream) { return stream ? *stream : legacy; }

static CUresult describe(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM);
  *resource = {type};
  resource->sm.smCount = context->multiprocessors();
#if CUDA_VERSION >= 13000
  resource->sm.smCoscheduledAlignment = 8;
#endif
  return CUDA_SUCCESS;
}

extern "C" {

void insert_card(const int* groups, int count) {
  primary.groups.assign(groups, groups + count);
  current = &primary;
}

// Stands for a launch. Returns on how many multiprocessors, or 0 if it might overtake the last one.
int operate(CUstream stream) {
  const bool in_order = of(stream).last == operations && of(stream).context == current;
  of(stream).last = ++operations;
  return in_order * current->multiprocessors();
}

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "CUDA_ERROR_INVALID_VALUE";
  return CUDA_SUCCESS;
}
CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  *context = &primary;
  return CUDA_SUCCESS;
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  return describe(context, resource, type);
}
CUresult cuDeviceGetDevResource(CUdevice, CUdevResource* resource, CUdevResourceType type) {
  return describe(&primary, resource, type);
}
CUresult cuDevSmResourceSplitByCount(CUdevResource* result, unsigned* count,
                                     const CUdevResource* input, CUdevResource* rest,
                                     unsigned flags, unsigned fewest) {
  REQUIRE(*count == 1 && !rest && !flags && fewest <= input->sm.smCount);
  *result = *input;
  result->sm.smCount = fewest;
  return CUDA_SUCCESS;
}
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* made, CUdevResource* from, unsigned count) {
  REQUIRE(count == 1 && from->type == CU_DEV_RESOURCE_TYPE_SM);
  *made = new CUdevResourceDesc_st{from->sm.smCount};
  return CUDA_SUCCESS;
}
CUresult cuGreenCtxCreate(CUgreenCtx* made, CUdevResourceDesc from, CUdevice, unsigned flags) {
  REQUIRE(flags == CU_GREEN_CTX_DEFAULT_STREAM);
  *made = new CUgreenCtx_st{{std::vector<int>(from->multiprocessors / 8, 8)}};
  return CUDA_SUCCESS;
}
CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  *context = green;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* made, unsigned flags) {
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  *made = new CUstream_st{current};
  return CUDA_SUCCESS;
}
CUresult cuStreamCreateWithPriority(CUstream* made, unsigned flags, int priority) {
  REQUIRE(priority < 0);
  return cuStreamCreate(made, flags);
}
CUresult cuGreenCtxStreamCreate(CUstream* made, CUgreenCtx green, unsigned flags, int) {
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  *made = new CUstream_st{green};
  return CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) {
  delete stream;
  return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent* made, unsigned flags) {
  REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
  *made = new CUevent_st{{current}};
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  REQUIRE(event->context == of(stream).context && (stream || current == &primary));
  event->last = of(stream).last;
  return CUDA_SUCCESS;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  REQUIRE(!flags && (stream || current == &primary));
  of(stream).last = std::max(of(stream).last, event->last);
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialClusterSize(int* size, CUfunction, const CUlaunchConfig* launch) {
  REQUIRE(launch->hStream && launch->sharedMemBytes > 128 << 10 && launch->blockDimZ == 1);
  const std::vector<int>& groups = launch->hStream->context->groups;
  *size = std::min(16, *std::max_element(groups.begin(), groups.end()));
  return CUDA_SUCCESS;
}
CUresult cuOccupancyMaxActiveClusters(int* count, CUfunction, const CUlaunchConfig* launch) {
  REQUIRE(launch->numAttrs == 1 && launch->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  const auto [x, y, z] = launch->attrs->value.clusterDim;
  REQUIRE(y == 1 && z == 1 && launch->gridDimX % x == 0);
  *count = 0;
  for (int group : launch->hStream->context->groups) *count += group / x;
  return CUDA_SUCCESS;
}
}
