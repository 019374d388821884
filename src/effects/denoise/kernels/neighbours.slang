// The first five inputs of Compare and Accumulate.
import links;

[[vk::binding(1)]]
Frame own_frame;
[[vk::binding(2)]]
Frame one_before;
[[vk::binding(3)]]
Frame one_after;
[[vk::binding(4)]]
Frame two_before;
[[vk::binding(5)]]
Frame two_after;
