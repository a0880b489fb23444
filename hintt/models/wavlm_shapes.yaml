# The WavLM front ends that DiariZen's configs name. Which heads survived pruning cannot be read
# from a checkpoint. wavlm_mini is hintt's own, for training from scratch on a processor.
wavlm_large_s80_md:
  large: true
  channels: [512, 153, 224, 255, 302, 368, 211]
  width: 1024
  heads: 16
  kept_heads:
    - [1, 2, 4, 5, 6]
    - [9, 10, 14]
    - [0, 1, 2, 4, 5, 7]
    - [1, 4, 7, 12, 13, 14]
    - [0, 2, 3, 4, 13]
    - [1, 7, 13, 14, 15]
    - [11, 13, 15]
    - [2, 3, 4, 8, 15]
    - [2, 5, 6, 15]
    - []
    - [0, 1]
    - [1, 3, 5, 12]
    - []
    - [4, 7, 11]
    - [6, 9]
    - [11]
    - []
    - []
    - [14]
    - [5, 15]
    - [0, 2, 8, 11, 13, 15]
    - [0, 1, 3, 4, 5, 6, 7, 10, 13]
    - [0, 1, 3, 6, 7, 9, 10, 11, 12, 14]
    - [1, 2, 3, 4, 7, 13, 14, 15]
  hidden: [1092, 925, 759, 646, 745, 615, 684, 958, 286, 294, 406, 377, 463, 542, 298, 236, 96,
    104, 134, 211, 473, 1011, 1770, 1316]
wavlm_base_s80_md:
  large: false
  channels: [90, 161, 173, 181, 351, 155, 137]
  width: 768
  heads: 12
  kept_heads:
    - [1, 6]
    - [5, 7, 8]
    - [0, 3, 9]
    - [0, 1, 4, 8, 11]
    - [6, 8]
    - [0]
    - [7, 8, 10, 11]
    - [0, 1, 4, 8]
    - []
    - []
    - [4, 7]
    - [5]
  hidden: [666, 660, 649, 1080, 237, 299, 437, 573, 53, 80, 211, 334]
wavlm_base:
  large: false
  channels: [512, 512, 512, 512, 512, 512, 512]
  width: 768
  heads: 12
  hidden: [3072, 3072, 3072, 3072, 3072, 3072, 3072, 3072, 3072, 3072, 3072, 3072]
wavlm_large:
  large: true
  channels: [512, 512, 512, 512, 512, 512, 512]
  width: 1024
  heads: 16
  hidden: [4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096,
    4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096, 4096]
wavlm_mini:
  large: true
  channels: [24, 24, 32, 48, 64, 64, 64]
  width: 64
  heads: 2
  hidden: [128]
  position_kernel: 16
