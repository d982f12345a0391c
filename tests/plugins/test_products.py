"""`fast_products` never costs precision, and leaves torch's settings as they were."""

import torch

from erasebench_plugins.numerics.products import fast_products


def test_products_keep_the_precision_of_float32_and_the_setting_is_restored():
    generator = torch.Generator().manual_seed(0)
    left, right = torch.randn(2, 300, 300, generator=generator)
    before = torch.backends.mkldnn.matmul.fp32_precision

    with fast_products(300, 300):
        product = left @ right

    # In bfloat16, the largest error would be about 0.2.
    assert (product - left.double() @ right.double()).abs().max() < 1e-3
    assert torch.backends.mkldnn.matmul.fp32_precision == before
    assert torch.get_float32_matmul_precision() == "highest"
