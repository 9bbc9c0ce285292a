/* Experiments, with the machines, kernels, axes and expectations inside them. */
#include "experiment.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);

    if (text && !could_leave_directory(text))
        fuzz_experiment(text);
    return 0;
}
