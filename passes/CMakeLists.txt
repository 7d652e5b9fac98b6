ceras_layer(passes USES exec PRIVATE Eigen3::Eigen SOURCES
  fold_affine.cpp fold_pad.cpp fuse_act.cpp fuse_bn.cpp merge_convs.cpp recognize.cpp registry.cpp
  repvgg.cpp swish.cpp
  common/algebra.cpp common/branch.cpp common/layers.cpp common/match.cpp common/spelled.cpp
  simplify/constants.cpp simplify/duplicates.cpp simplify/inline.cpp simplify/layout.cpp
  simplify/no_ops.cpp simplify/simplify.cpp simplify/transposes.cpp)
target_include_directories(ceras_passes PRIVATE .)
