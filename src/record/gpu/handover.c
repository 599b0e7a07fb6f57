#include "record/gpu/handover.h"

#ifdef HAVE_CUPTI
#include "record/imports.h"

static const struct nvidia *real;
static void (*release_cupti)(void);

static const struct nvidia *released(void)
{
    __atomic_load_n(&release_cupti, __ATOMIC_ACQUIRE)();
    return real;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *context)
{
    return released()->cuptiSubscribe(subscriber, callback, context);
}

static CUptiResult subscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                void *context, void *parameters)
{
    return released()->cuptiSubscribe_v2(subscriber, callback, context, parameters);
}

static CUptiResult register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                      CUpti_BuffersCallbackCompleteFunc complete)
{
    return released()->cuptiActivityRegisterCallbacks(request, complete);
}

/* PyTorch 2.16 begins with this call, and what CUPTI still holds would get the wrong times. */
static CUptiResult register_clock(CUpti_TimestampCallbackFunc clock)
{
    return released()->cuptiActivityRegisterTimestampCallback(clock);
}

void watch_for_profilers(const struct nvidia *nvidia, void (*release)(void))
{
    static uint64_t loads_covered;
    const struct diversion diversions[] = {
        {"cuptiSubscribe", nvidia->cuptiSubscribe, subscribe},
        {"cuptiSubscribe_v2", nvidia->cuptiSubscribe_v2, subscribe_v2},
        {"cuptiActivityRegisterCallbacks", nvidia->cuptiActivityRegisterCallbacks,
         register_callbacks},
        {"cuptiActivityRegisterTimestampCallback", nvidia->cuptiActivityRegisterTimestampCallback,
         register_clock},
    };
    if (!release_cupti) {
        real = nvidia;
        __atomic_store_n(&release_cupti, release, __ATOMIC_RELEASE);
    }
    divert_imports(diversions, COUNT_OF(diversions), &loads_covered);
}

#endif
