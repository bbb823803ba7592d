"""The benchmark: five SavedModels, and the engines that run them."""
