"""Python functions that read a data file, and which of TensorFlow's and Keras's functions are plain Python."""

from __future__ import annotations

import re

_KERAS = r"((tf\.)?keras|tf_keras|keras_preprocessing)"
_IMAGE_LOADERS = re.compile(rf"PIL\.Image\.open | {_KERAS}\.(.+\.)?load_img", re.VERBOSE)
_LOADERS = re.compile(
    r"""
    numpy\.(load|loadtxt|genfromtxt|fromfile|memmap) | cv2\.(imread|imreadmulti|VideoCapture)
    | (imageio(\.v[23])?|skimage\.io|scipy\.(misc|ndimage)|matplotlib\.(pyplot|image)|pylab|tifffile)\.imread
    | (io|codecs|gzip|bz2|lzma|wave|rasterio)\.open | tf\.(io\.)?gfile\.(GFile|FastGFile|Open)
    | pandas\.read_\w+ | h5py\.File | scipy\.io\.(loadmat|wavfile\.read) | scipy\.sparse\.load_npz | joblib\.load
    | librosa\.(core\.)?load | soundfile\.read | nibabel\.load | pydicom\.(dcmread|read_file) | SimpleITK\.ReadImage
    """,
    re.VERBOSE,
)
PATH_KEYWORDS = ("file", "fname", "fp", "path", "filename", "name", "uri", "filepath_or_buffer", "file_name")
_PYTHON_UTILITIES = re.compile(
    rf"""
    {_KERAS}\.(.+\.)?(load_img|img_to_array|array_to_img|to_categorical|pad_sequences|preprocess_input)
    | {_KERAS}\.preprocessing\.(image|text|sequence)\..+ | tf\.(io\.)?gfile\..+ | tf\.compat\.as_\w+
    """,
    re.VERBOSE,
)
PACKERS = ("tf.stack", "tf.convert_to_tensor", "tf.constant", "tf.cast", "tf.concat")
"""Ops that are commonly the first to take loaded arrays."""


def is_loader(name: str | None) -> bool:
    """Whether the function, such as "numpy.load", opens the file that its first argument names."""
    return bool(name and (_LOADERS.fullmatch(name) or gives_pil_image(name)))


def gives_pil_image(name: str | None) -> bool:
    return bool(name and _IMAGE_LOADERS.fullmatch(name))


def is_framework(name: str | None) -> bool:
    """Whether the name belongs to TensorFlow, Keras or a library built on them, and is more than plain Python."""
    return bool(name and re.match(r"tf\b|tf_|keras|tensorflow|sonnet", name) and not _PYTHON_UTILITIES.fullmatch(name))


def holds_arrays(name: str | None) -> bool:
    """Whether the loader is for a binary format in which whole data sets are kept."""
    return name in ("numpy.load", "numpy.fromfile", "h5py.File", "scipy.io.loadmat")
