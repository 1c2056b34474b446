// Written by `python -m stedc.kernels.launch.source`, from kernels/shapes.py.
#pragma once
// clang-format off
namespace shapes::Passes { inline constexpr int THREADS = 256, TILE = 32, PATCH_BYTES = 16384, WARPS = 8, RESTORING_THREADS = 512, RESTORING_BYTES = 128, SECTOR_BYTES = 32; }
namespace shapes::Padding { inline constexpr int THREADS = 512, LARGEST_ORDER = 2048, SHRINK_BITS = 13, MEMBER_WORDS = 6, TABLE_WORDS = 480; }
namespace shapes::Status { inline constexpr int MOST_RULES = 6, RESCALED_RUN = 256; }
namespace shapes::Calculus { inline constexpr int LARGEST_ORDER = 32, SQRT = 0, LOG = 1, EXP = 2, POWER = 3, CLIP = 4, INDICATOR = 5; }
namespace shapes::Definite { inline constexpr int BLOCK = 32, TILE_SIDE = 64, STRIP_ROWS = 8, RING = 4, WIDE_RING = 3, COUNTER_STRIDE = 32; }
namespace shapes::Small { inline constexpr int LEAF = 8, SVD_THREADS = 64; }
namespace shapes::Products { inline constexpr int PRODUCT_WARPS = 4, UNIT = 32, STEP_VECTORS = 8, STAGES = 3, PRODUCT_THREADS = 128, WARP_BUFFER_BYTES = 4352, BUFFER_BYTES = 17408, STAGING_BYTES = 32768, SCRATCH_BYTES = 67584, SCALED_BYTES = 68608, RING_BYTES = 79872; }
namespace shapes::Chunks { inline constexpr int REAL_REFLECTORS = 16, FACTOR_WARPS = 4, FACTOR_ENTRIES = 192, SPLIT_SIZE = 32; }
namespace shapes::Split { inline constexpr int SCALE_WARPS = 8, UNITS = 4; }
namespace shapes::Merges { inline constexpr int BASIS_ENTRIES = 4, COUNTS = 4, RECORD_ENTRIES = 4, SET_WORDS = 4, TERM_STEP = 32, COLUMN_STEP = 128, LIST_THREADS = 512, PLACE_WARPS = 4, PLACE_ROWS = 4, BAND = 64, ROOTS_BYTES = 54272; }
namespace shapes::Multipole { inline constexpr int BOX_THREADS = 128; }
namespace shapes::Gram { inline constexpr int SIDE = 64, OWN = 4, THREADS = 256; }
namespace shapes::Panel { inline constexpr int THREADS = 512, PANEL = 32, COUNTER_STRIDE = 32; }
namespace shapes::Triangle { inline constexpr int BLOCKS_PER_COPY = 16; }
namespace shapes::Band { inline constexpr int BANDWIDTH = 64, PASS_SWEEPS = 128, SINGLE_SWEEPS = 32, DOUBLE_SWEEPS = 8, SINGLE_ENTRIES = 84, DOUBLE_ENTRIES = 72; }
namespace shapes::BandPanel { inline constexpr int SIDE = 16, MOST_BLOCKS = 192, THREADS = 256, OWN = 4, MAILBOXES = 24704; }
namespace shapes::Form { inline constexpr int HERMITIAN = 0, PLAIN = 1, ADJOINT = 2; }
namespace shapes::OneSided { inline constexpr int STRIP = 16, THREADS = 256; }
namespace shapes::Narrow { inline constexpr int COLUMNS = 4, THREADS = 128; }
namespace shapes::Weights { inline constexpr int COLUMNS = 4, THREADS = 256; }
namespace shapes::Patches { inline constexpr int SQUARE = 128, PATCH = 8; }
namespace shapes::Chase { inline constexpr int DOWN = 8, ACROSS = 16, THREADS = 256, WINDOW_ENTRIES = 8448, INBOX_BOXES = 260; }
namespace shapes::SweepPass { inline constexpr int THREADS = 128, STRIP = 32, HELD = 3, TASK_BYTES = 48, WARPS = 4, REAL_COLUMNS_PER_WARP = 16; }
