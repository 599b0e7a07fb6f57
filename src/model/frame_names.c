#include "model/frame_names.h"

#include "base/pattern.h"

#define MODULE_PREFIX "nn.Module: "

/*
 * PyTorch's profiler writes paths relative to sys.path, so an installed package looks like a folder
 * of the user's, and only its name tells. Programs such as vLLM, SGLang and Megatron are not
 * listed: their code is the model, and says more than the script that starts them.
 */
static const char standard_library[] =
    "__future__|_bootlocale|_collections_abc|_compression|_distutils_hack|_py_*|_pydecimal|_pytest|"
    "_sitebuiltins|_strptime|_threading_local|_weakrefset|abc|argparse|ast|asyncio|base64|bdb|"
    "bisect|cProfile|codecs|collections|concurrent|"
    "contextlib|contextvars|copy|copyreg|csv|ctypes|dataclasses|datetime|decimal|dis|encodings|"
    "enum|fnmatch|fractions|functools|genericpath|glob|gzip|hashlib|heapq|hmac|http|importlib|"
    "inspect|io|json|linecache|locale|logging|multiprocessing|ntpath|numbers|operator|os|pathlib|"
    "pdb|pickle|pkgutil|platform|posixpath|pprint|queue|random|re|reprlib|runpy|selectors|shutil|"
    "signal|socket|socketserver|sre_*|ssl|statistics|string|subprocess|tarfile|tempfile|textwrap|"
    "threading|timeit|tokenize|traceback|types|typing|unittest|urllib|uuid|warnings|weakref|"
    "zipfile";
static const char runtime_packages[] =
    "torch|functorch|torchgen|triton|triton_kernels|aiter|torch_guard|flashinfer|flash_attn|flash_"
    "attn_3|flash_attn_interface|"
    "vllm_flash_attn|sgl_kernel|deep_gemm|deep_ep|xformers|cutlass|cuda|cupy|tvm_ffi|numpy|sympy|"
    "einops|typing_extensions|packaging|pydantic|pydantic_core|tqdm|zmq|wrapt|decorator|nvtx|"
    "gputally|IPython|"
    "ipykernel|ipykernel_launcher|traitlets|tornado|debugpy|pytest|pluggy";
/* These match the whole path, as they may be generated anywhere, or built from source. */
static const char runtime_paths[] =
    "*torchinductor_*|*/torch_compile_cache/*|*/inductor_cache/*|*/pytorch/torch/*|"
    "*/python/triton/*|*/python/triton_kernels/*|*/aiter/aiter/*|*vllm/_*_ops.py|"
    "*/vllm_flash_attn/*|*sglang/jit_kernel/*";
static const char libraries[] =
    "torchvision|torchaudio|torchtext|torchmetrics|torchrec|torchao|torch_geometric|fbgemm_gpu|"
    "transformers|diffusers|timm|peft|trl|accelerate|sentence_transformers|bitsandbytes|lightning|"
    "lightning_fabric|lightning_utilities|"
    "pytorch_lightning|deepspeed|fairscale|apex|transformer_engine|liger_kernel|mmcv|mmengine|dgl|"
    "kornia|monai|ray|hydra|click|fire|absl|wandb|PIL|pandas|scipy|sklearn";

struct slice module_instance(struct slice frame)
{
    return slice_starts_with(frame, MODULE_PREFIX)
               ? slice_between(frame.start + strlen(MODULE_PREFIX), slice_end(frame))
               : slice_of("");
}

struct slice module_class(struct slice instance)
{
    size_t length = instance.length;
    while (length && is_digit(instance.start[length - 1]))
        length--;
    bool is_numbered = length > 1 && length < instance.length && instance.start[length - 1] == '_';
    return is_numbered ? (struct slice){instance.start, length - 1} : instance;
}

/* Empty for frames that name no file, such as built-in functions. */
static struct slice path_of(struct slice frame)
{
    const char *end = slice_find(frame, "): ");
    while (end && end > frame.start && *end != '(')
        end--;
    return end ? slice_between(frame.start, end) : (struct slice){frame.start, 0};
}

/* The part of a path below the folder of installed packages or of Python; else all of it. */
static struct slice below_installation(struct slice path)
{
    const char *at = slice_find(path, "-packages/");
    at = at ? at : slice_find(path, "lib/python");
    at = at || !slice_find(path, ":/") ? at : slice_find(path, "/Lib/"); /* on Windows */
    at = at ? memchr(at + 4, '/', (size_t)(slice_end(path) - at - 4)) : NULL;
    return at ? slice_between(at + 1, slice_end(path)) : path;
}

enum frame_origin frame_origin(struct slice frame)
{
    struct slice path = path_of(frame);
    /* Angle brackets stand for code without a file, of which only a prompt's is the user's. */
    if (!path.length || path.start[0] == '<')
        return any_pattern_matches("<stdin>|<ipython-input*|<python-input*", path) ? ORIGIN_USER
                                                                                   : ORIGIN_RUNTIME;
    struct slice rest = below_installation(path);
    bool is_installed = rest.length < path.length;
    struct slice package = rest;
    slice_split(&rest, '/', &package);
    package.length -= slice_ends_with(package, ".py") ? strlen(".py") : 0;
    if (any_pattern_matches(standard_library, package) ||
        any_pattern_matches(runtime_packages, package) ||
        any_pattern_matches(runtime_paths, path) ||
        slice_ends_with(frame, "): __torch_function__") ||
        slice_ends_with(frame, "): __torch_dispatch__"))
        return ORIGIN_RUNTIME;
    return is_installed || any_pattern_matches(libraries, package) ? ORIGIN_LIBRARY : ORIGIN_USER;
}

void add_frame_name(struct text *name, struct slice frame)
{
    struct slice path = path_of(frame);
    const char *start = below_installation(path).start;
    if (any_pattern_matches("/*|\\*|*:/*|*:\\*|../*|~*|home/*|Users/*|*torchinductor_*/*",
                            slice_between(start, slice_end(path)))) {
        for (start = slice_end(path); start > path.start && !strchr("/\\", start[-1]);)
            start--;
        text_add(name, ".../");
    }
    text_add_slice(name, slice_between(start, slice_end(frame)));
}
