#include "schema/version.h"

struct linux_version linux_version(const struct settings *settings)
{
    int64_t row = settings->value[P_VERSION];
    int arch = 1 << settings->value[P_ARCH];

    return (struct linux_version){
#define IN_ROW(v6_1, v6_12, v7_3) \
    ((const int[]){[LINUX_6_1] = (v6_1), [LINUX_6_12] = (v6_12), [LINUX_7_3] = (v7_3)}[row])
#define BEHAVIOUR(name, ...) .name = IN_ROW(__VA_ARGS__) & arch,
#define NUMBER(name, ...) .name = IN_ROW(__VA_ARGS__),
#include "schema/versions.def"
    };
}
