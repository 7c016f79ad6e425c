/* nmt as zlib's allocator, and a test that zlib survives the failure of each allocation in turn. */
#include <nmt/nmt.h>

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

static voidpf allocate(voidpf category, uInt count, uInt bytes_each)
{
    return nmt_malloc(*(const nmt_category *)category, (size_t)count * bytes_each);
}

static void release(voidpf category, voidpf block)
{
    (void)category;
    nmt_free(block);
}

static int compress_zeros(nmt_category category)
{
    static Bytef input[1 << 16], output[1 << 10];
    z_stream stream = {
        .zalloc = allocate,
        .zfree = release,
        .opaque = &category,
        .next_in = input,
        .avail_in = sizeof input,
        .next_out = output,
        .avail_out = sizeof output,
    };
    int status = deflateInit(&stream, Z_DEFAULT_COMPRESSION);
    if (status == Z_OK) {
        status = deflate(&stream, Z_FINISH);
        deflateEnd(&stream);
    }
    return status;
}

int main(void)
{
    nmt_category category = nmt_category_get("zlib/deflate");
    uint64_t failures = 0;
    for (uint64_t left = 0; left == 0; failures += left == 0) {
        nmt_fail_allocation(failures + 1);
        int status = compress_zeros(category);
        left = nmt_fail_allocation(0);
        if (status != (left == 0 ? Z_MEM_ERROR : Z_STREAM_END))
            return 1;
    }

    nmt_stats stats;
    nmt_category_stats(category, &stats);
    printf("peak of %" PRIu64 " bytes; %" PRIu64 " bytes left after %" PRIu64 " failures\n",
           stats.peak_bytes, stats.live_bytes, failures);
}
