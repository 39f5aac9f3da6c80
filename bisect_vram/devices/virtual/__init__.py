"""The virtual GPU: a library that stands in for the driver (``csrc``), and the values that it computes (``guest``)."""
