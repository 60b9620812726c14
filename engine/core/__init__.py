"""Shared infrastructure: array types, JIT compilation, SIMD, threading, cancellation and atomic writes."""
