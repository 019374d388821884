if(MIDFRAME_GRAPHS)
  add_image_kernel(nss_prepare prepare PORTABLE)
  add_image_kernel(nss_resolve resolve PORTABLE)
endif()
