//go:build withcgo

#include "_cgo_export.h"

void callGo(unsigned long walk) { fromC(walk); }
