// The GPU's allocator, over a driver with room for 1 MB.
#include <setjmp.h>
#include <stdlib.h>

#include "cuda/backend.h"
#include "cuda/gpu/driver.h"
#include "runtime.h"
#include "unit.h"

enum { KB = 1 << 10, TOTAL = 1 << 20 };

static size_t driver_bytes, refused_bytes;
static int driver_calls;
static jmp_buf refusal;

void *kn_driver_alloc(size_t bytes) {
    driver_calls++;
    if (bytes > TOTAL - driver_bytes)
        return NULL;
    size_t *block = malloc(sizeof *block);
    driver_bytes += *block = bytes;
    return block;
}

void kn_driver_free(void *address) {
    driver_bytes -= *(size_t *)address;
    free(address);
}

size_t kn_driver_total_bytes(void) {
    return TOTAL;
}

void kn_cuda_flush(void) {
}

void kn_cuda_out_of_memory(size_t wanted, size_t in_tensors, size_t total) {
    ck_assert_uint_eq(total, TOTAL);
    refused_bytes = wanted + in_tensors;
    longjmp(refusal, 1);
}

static void *used_once(size_t bytes) {
    void *block = kn_backend_alloc(bytes);
    kn_backend_free(block);
    return block;
}

START_TEST(a_freed_block_serves_a_request_of_about_its_size) {
    void *first = used_once(1000);
    ck_assert_ptr_eq(used_once(1001), first);
    ck_assert_int_eq(driver_calls, 1);
    ck_assert_ptr_ne(used_once(5000), first);
}
END_TEST

START_TEST(live_blocks_differ_and_are_counted_as_asked_for) {
    int64_t before = kn_memory_stats().live_bytes;
    void *a = kn_backend_alloc(0), *b = kn_backend_alloc(0), *c = kn_backend_alloc(1001);
    ck_assert_ptr_ne(a, b);
    ck_assert_int_eq(kn_memory_stats().live_bytes, before + 1001);
    kn_backend_free(a);
    kn_backend_free(b);
    kn_backend_free(c);
}
END_TEST

START_TEST(the_cache_goes_before_memory_runs_out) {
    used_once((size_t)512 * KB);
    void *block = kn_backend_alloc((size_t)768 * KB);
    ck_assert_uint_eq(driver_bytes, (size_t)768 * KB);
    if (!setjmp(refusal))
        kn_backend_alloc((size_t)512 * KB);
    ck_assert_uint_eq(refused_bytes, (size_t)(768 + 512) * KB);
    kn_backend_free(block);
}
END_TEST

START_TEST(a_pool_keeps_its_blocks_until_it_is_released) {
    void *older = kn_backend_alloc(4000);
    KnCudaPool pool = kn_cuda_pool_begin();
    void *inner = used_once(1000);
    ck_assert_ptr_eq(used_once(1000), inner);
    void *outliving = kn_backend_alloc(2000);
    kn_backend_free(older);
    kn_cuda_pool_end();
    kn_backend_free(outliving);
    ck_assert_ptr_ne(used_once(1000), inner);
    ck_assert_ptr_ne(used_once(2000), outliving);
    ck_assert_ptr_ne(used_once(4000), older);

    if (!setjmp(refusal))
        kn_backend_alloc(TOTAL);
    ck_assert_uint_eq(driver_bytes, 1024 + 2048 + 4096);
    kn_cuda_pool_release(pool);
    used_once(TOTAL);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_freed_block_serves_a_request_of_about_its_size);
    tcase_add_test(tests, live_blocks_differ_and_are_counted_as_asked_for);
    tcase_add_test(tests, the_cache_goes_before_memory_runs_out);
    tcase_add_test(tests, a_pool_keeps_its_blocks_until_it_is_released);
}
