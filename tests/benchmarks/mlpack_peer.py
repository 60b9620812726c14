"""Print the seconds that mlpack's mean shift takes on a .npy array from standard input. The argument is the radius."""

import io
import sys

import mlpack
import numpy as np
from timing import timed

points = np.load(io.BytesIO(sys.stdin.buffer.read()))
print(timed(lambda: mlpack.mean_shift(input_=points, radius=float(sys.argv[1]), copy_all_inputs=True))[0])
