"""Runs QONNX files through the compilers that read them, by the steps of their manuals."""

import contextlib
import io

import hls4ml
import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.transformation.gemm_to_matmul import GemmToMatMul
from qonnx.util.cleanup import cleanup_model


def hls4ml_model(path, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        model = cleanup_model(ModelWrapper(path)).transform(ConvertToChannelsLastAndClean(True))
        model = cleanup_model(model.transform(GemmToMatMul()))
        config = hls4ml.utils.config.config_from_onnx_model(model, "name", "Vitis", **options)
        return hls4ml.converters.convert_from_onnx_model(
            model, "hls", io_type="io_stream", backend="Vitis", hls_config=config
        )


def in_hls4ml(path, x, **options):
    """Its C simulation, whose input has its channels last."""
    model = hls4ml_model(path, **options)
    model.compile()
    return model.predict(np.ascontiguousarray(np.moveaxis(x, 1, -1)))
