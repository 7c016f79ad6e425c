/* nmt: native memory tracking. This header brings in all of libnmt; base.h states the contract. */
#ifndef NMT_NMT_H
#define NMT_NMT_H

#include <nmt/base.h>
#include <nmt/budget.h>
#include <nmt/category.h>
#include <nmt/code.h>
#include <nmt/diagnose.h>
#include <nmt/heap.h>
#include <nmt/pool.h>
#include <nmt/process.h>
#include <nmt/region.h>
#include <nmt/stack.h>
#include <nmt/thread.h>

#endif
