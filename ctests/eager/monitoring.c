/* Counters, gauges and samplers. */

#include <float.h>

#include "eager.h"

/* Checks that the cell, which is evaluated again each time, holds `before` and then `after`. */
#define CHECK_CELL(read, write, cell, before, after) \
  (CHECK(read(cell) == (before)), write(cell, after), CHECK(read(cell) == (after)))

static void *count_up(void *counter) {
  for (int i = 0; i < 10000; i++) {
    TFE_MonitoringCounterCellIncrementBy(TFE_MonitoringGetCellCounter1(counter, "shared"), 2);
  }
  return NULL;
}

static void counters(void) {
  TFE_MonitoringCounter0 *none;
  TFE_MonitoringCounter1 *one;
  TFE_MonitoringCounter2 *two;
  OK(none = TFE_MonitoringNewCounter0("/counter/0", status, ""));
  OK(one = TFE_MonitoringNewCounter1("/counter/1", status, "", "x"));
  OK(two = TFE_MonitoringNewCounter2("/counter/2", status, "", "x", "y"));
  CHECK_CELL(TFE_MonitoringCounterCellValue, TFE_MonitoringCounterCellIncrementBy,
             TFE_MonitoringGetCellCounter0(none), 0, 1LL << 40);
  CHECK_CELL(TFE_MonitoringCounterCellValue, TFE_MonitoringCounterCellIncrementBy,
             TFE_MonitoringGetCellCounter1(one, "a"), 0, 3);
  CHECK_CELL(TFE_MonitoringCounterCellValue, TFE_MonitoringCounterCellIncrementBy,
             TFE_MonitoringGetCellCounter2(two, "ab", "c"), 0, 4);
  CHECK_CELL(TFE_MonitoringCounterCellValue, TFE_MonitoringCounterCellIncrementBy,
             TFE_MonitoringGetCellCounter2(two, "a", "bc"), 0, 5);

  pthread_t other;
  CHECK(pthread_create(&other, NULL, count_up, one) == 0);
  count_up(one);
  pthread_join(other, NULL);
  CHECK(TFE_MonitoringCounterCellValue(TFE_MonitoringGetCellCounter1(one, "shared")) == 40000);

  /* A name that is taken gives another metric, and the first keeps working. */
  TFE_MonitoringCounter0 *namesake;
  OK(namesake = TFE_MonitoringNewCounter0("/counter/0", status, ""));
  CHECK_CELL(TFE_MonitoringCounterCellValue, TFE_MonitoringCounterCellIncrementBy,
             TFE_MonitoringGetCellCounter0(namesake), 0, 1);
  CHECK(TFE_MonitoringCounterCellValue(TFE_MonitoringGetCellCounter0(none)) == 1LL << 40);
  TFE_MonitoringDeleteCounter0(namesake);
  TFE_MonitoringDeleteCounter0(none);
  TFE_MonitoringDeleteCounter1(one);
  TFE_MonitoringDeleteCounter2(two);
}

static void integer_gauges(void) {
  TFE_MonitoringIntGauge0 *none;
  TFE_MonitoringIntGauge1 *one;
  TFE_MonitoringIntGauge2 *two;
  OK(none = TFE_MonitoringNewIntGauge0("/int/0", status, ""));
  OK(one = TFE_MonitoringNewIntGauge1("/int/1", status, "", "x"));
  OK(two = TFE_MonitoringNewIntGauge2("/int/2", status, "", "x", "y"));
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge0(none), 0, 7);
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge0(none), 7, -2);
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge1(one, "a"), 0, 1);
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge1(one, "\xff"), 0, 2);
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge2(two, "a", "b"), 0, 3);
  CHECK_CELL(TFE_MonitoringIntGaugeCellValue, TFE_MonitoringIntGaugeCellSet,
             TFE_MonitoringGetCellIntGauge2(two, "a", "c"), 0, 4);
  TFE_MonitoringDeleteIntGauge0(none);
  TFE_MonitoringDeleteIntGauge1(one);
  TFE_MonitoringDeleteIntGauge2(two);
}

static void boolean_gauges(void) {
  TFE_MonitoringBoolGauge0 *none;
  TFE_MonitoringBoolGauge1 *one;
  TFE_MonitoringBoolGauge2 *two;
  OK(none = TFE_MonitoringNewBoolGauge0("/bool/0", status, ""));
  OK(one = TFE_MonitoringNewBoolGauge1("/bool/1", status, "", "x"));
  OK(two = TFE_MonitoringNewBoolGauge2("/bool/2", status, "", "x", "y"));
  CHECK_CELL(TFE_MonitoringBoolGaugeCellValue, TFE_MonitoringBoolGaugeCellSet,
             TFE_MonitoringGetCellBoolGauge0(none), false, true);
  CHECK_CELL(TFE_MonitoringBoolGaugeCellValue, TFE_MonitoringBoolGaugeCellSet,
             TFE_MonitoringGetCellBoolGauge0(none), true, false);
  CHECK_CELL(TFE_MonitoringBoolGaugeCellValue, TFE_MonitoringBoolGaugeCellSet,
             TFE_MonitoringGetCellBoolGauge1(one, "a"), false, true);
  CHECK_CELL(TFE_MonitoringBoolGaugeCellValue, TFE_MonitoringBoolGaugeCellSet,
             TFE_MonitoringGetCellBoolGauge2(two, "a", "b"), false, true);
  CHECK_CELL(TFE_MonitoringBoolGaugeCellValue, TFE_MonitoringBoolGaugeCellSet,
             TFE_MonitoringGetCellBoolGauge2(two, "b", "a"), false, true);
  TFE_MonitoringDeleteBoolGauge0(none);
  TFE_MonitoringDeleteBoolGauge1(one);
  TFE_MonitoringDeleteBoolGauge2(two);
}

static TF_Buffer *string_in(TFE_MonitoringStringGaugeCell *cell) {
  TF_Buffer *buffer = TF_NewBuffer();
  TFE_MonitoringStringGaugeCellValue(cell, buffer);
  return buffer;
}

static void check_fresh(TFE_MonitoringStringGaugeCell *cell) {
  CHECK_BUFFER(string_in(cell), "");
  TFE_MonitoringStringGaugeCellSet(cell, "first");
  TF_Buffer *first = string_in(cell);
  TFE_MonitoringStringGaugeCellSet(cell, "next");
  CHECK_BUFFER(first, "first");
  CHECK_BUFFER(string_in(cell), "next");
}

static void string_gauges(void) {
  TFE_MonitoringStringGauge0 *none;
  TFE_MonitoringStringGauge1 *one;
  TFE_MonitoringStringGauge2 *two;
  TFE_MonitoringStringGauge3 *three;
  TFE_MonitoringStringGauge4 *four;
  OK(none = TFE_MonitoringNewStringGauge0("/string/0", status, ""));
  OK(one = TFE_MonitoringNewStringGauge1("/string/1", status, "", "w"));
  OK(two = TFE_MonitoringNewStringGauge2("/string/2", status, "", "w", "x"));
  OK(three = TFE_MonitoringNewStringGauge3("/string/3", status, "", "w", "x", "y"));
  OK(four = TFE_MonitoringNewStringGauge4("/string/4", status, "", "w", "x", "y", "z"));
  check_fresh(TFE_MonitoringGetCellStringGauge0(none));
  for (const char *last = "xyz"; *last; last++) {
    check_fresh(TFE_MonitoringGetCellStringGauge1(one, last));
    check_fresh(TFE_MonitoringGetCellStringGauge2(two, "a", last));
    check_fresh(TFE_MonitoringGetCellStringGauge3(three, "a", "b", last));
    check_fresh(TFE_MonitoringGetCellStringGauge4(four, "a", "b", "c", last));
  }
  CHECK_BUFFER(string_in(TFE_MonitoringGetCellStringGauge4(four, "a", "b", "c", "z")), "next");
  TFE_MonitoringDeleteStringGauge0(none);
  TFE_MonitoringDeleteStringGauge1(one);
  TFE_MonitoringDeleteStringGauge2(two);
  TFE_MonitoringDeleteStringGauge3(three);
  TFE_MonitoringDeleteStringGauge4(four);
}

/* `moments` are the least, greatest, count, sum and sum of squares. Zeros are not encoded. */
static void check_histogram(TFE_MonitoringSamplerCell *cell, const double moments[5],
                            const double counts[4]) {
  const double limits[] = {1, 2, 4, DBL_MAX};
  char expected[128], *end = expected;
  for (int field = 1; field <= 5; field++) {
    if (moments[field - 1] == 0) continue;
    *end++ = field << 3 | 1;
    end = mempcpy(end, &moments[field - 1], 8);
  }
  end = mempcpy(mempcpy(end, "\x32\x20", 2), limits, 32);
  end = mempcpy(mempcpy(end, "\x3a\x20", 2), counts, 32);
  TF_Buffer *buffer = TF_NewBuffer();
  TFE_MonitoringSamplerCellValue(cell, buffer);
  CHECK(consume_buffer(buffer, expected, end - expected));
}

static void check_sampling(TFE_MonitoringSamplerCell *cell) {
  check_histogram(cell, (double[5]){DBL_MAX, -DBL_MAX}, (double[4]){0});
  const double samples[] = {-1, 2, 3, 10};
  for (int i = 0; i < COUNT(samples); i++) TFE_MonitoringSamplerCellAdd(cell, samples[i]);
  check_histogram(cell, (double[]){-1, 10, 4, 14, 114}, (double[]){1, 0, 2, 1});
}

static void samplers(void) {
  TFE_MonitoringBuckets *buckets = TFE_MonitoringNewExponentialBuckets(1, 2, 3);
  TFE_MonitoringSampler0 *none;
  TFE_MonitoringSampler1 *one;
  TFE_MonitoringSampler2 *two;
  OK(none = TFE_MonitoringNewSampler0("/sampler/0", buckets, status, ""));
  OK(one = TFE_MonitoringNewSampler1("/sampler/1", buckets, status, "", "x"));
  OK(two = TFE_MonitoringNewSampler2("/sampler/2", buckets, status, "", "x", "y"));
  TFE_MonitoringDeleteBuckets(buckets);
  check_sampling(TFE_MonitoringGetCellSampler0(none));
  check_sampling(TFE_MonitoringGetCellSampler1(one, "a"));
  check_sampling(TFE_MonitoringGetCellSampler2(two, "a", "b"));
  check_sampling(TFE_MonitoringGetCellSampler2(two, "a", "c"));
  TFE_MonitoringDeleteSampler0(none);
  TFE_MonitoringDeleteSampler1(one);
  TFE_MonitoringDeleteSampler2(two);
}

int main(void) {
  counters();
  integer_gauges();
  boolean_gauges();
  string_gauges();
  samplers();
}
